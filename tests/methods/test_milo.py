from functools import cache

import pytest
import torch

from pipeline.core.seeds import make_generator
from pipeline.dynamics.config import ImaginationConfig
from pipeline.learners.config import CriticConfig, NPGConfig
from pipeline.offline.config import OptimizeConfig
from pipeline.rewards.config import RewardConfig
from tests import toy
from tests.toy_learning import fitted_ensemble, milo_in


@cache
def world():
    generator = make_generator(0, "world")
    offline, expert = toy.random_walks(generator), toy.expert_pairs(generator)
    model = fitted_ensemble(offline, generator, steps=200)
    return model, offline, expert, toy.statistics_of(offline)


def build(seed, kind, **settings):
    """No cloning term and no warm start: only the reward can lead the policy to the expert."""
    config = OptimizeConfig(
        imagination=ImaginationConfig(episodes=64, steps=12, horizon=12, expert_starts=0.0),
        npg=NPGConfig(
            kl_first=0.03,
            kl_last=0.003,
            discount=0.7,
            cloning_weight=0.0,
            # With a critic that lags behind, the CPU's rounding decides whether a run stalls.
            critic=CriticConfig(hidden=[16], steps=15, learning_rate=0.02, batch_size=256),
        ),
        **{"iterations": 20, "averaging": 0.5} | settings,
    )
    reward_config = RewardConfig(kind=kind, features=128, feature_memory=0.0)
    return milo_in(world(), config, reward_config, -1, make_generator(seed, "milo"))


def final_distance(seed, kind, **settings):
    milo = build(seed, kind, **settings)
    list(milo)
    steps = toy.walk(lambda x: milo.policy.act(x)[0], 20, make_generator(seed, "test"))
    return (steps.next_observations[steps.ended] - 1).abs().mean().item()


@pytest.mark.parametrize("kind", ["mixed", "nearest", "mmd"])
def test_it_reaches_the_experts_goal_in_the_true_system(kind):
    """It starts 1 away. Seeds 0 to 4 end at most 0.05 away, or 0.13 with the MMD alone."""
    assert final_distance(0, kind) < 0.3


def test_a_constant_reward_does_not():
    """The policy then drifts at random, so a single seed may end near the goal by chance."""
    assert sum(final_distance(seed, "constant") for seed in range(3)) / 3 > 0.6


def test_the_critic_with_the_lowest_loss_outlives_the_inner_steps():
    milo = build(0, "mmd", iterations=1, inner_steps=3)
    critic, losses = milo.learner.critic, [0.5, 0.1, 0.3]

    def regress(*_):
        with torch.no_grad():
            critic.net.biases[-1].fill_(len(losses))
        return losses.pop(0)

    critic.regress = regress
    assert next(milo)["value_loss"] == 0.1
    assert critic.net.biases[-1].item() == 2


def test_the_result_is_a_moving_average():
    milo = build(0, "mmd", averaging=0.75)
    next(milo)
    trained = milo.learner.policy.log_std.item()
    assert trained != -1
    assert milo.policy.log_std.item() == pytest.approx(0.75 * -1 + 0.25 * trained)
