"""A cart whose wheels spin under a strong push, which the gentle logs never show."""

from functools import cache

import torch

from pipeline.core.seeds import make_generator
from pipeline.learners.config import CriticConfig, NPGConfig
from pipeline.offline.config import OptimizeConfig
from pipeline.rewards.config import RewardConfig
from tests import toy
from tests.toy_learning import fitted_ensemble, milo_in

GENTLE, GRIP = 0.4, 0.7


def with_grip(pushes):
    return torch.where(pushes.abs() < GRIP, pushes, 0)


@cache
def world():
    generator = make_generator(0, "world")
    logs = toy.walk(
        lambda x: GENTLE * (2 * torch.rand(x.shape, generator=generator) - 1), 100, generator, 120
    )
    shown = toy.walk(lambda x: (1 - x).clamp(-GENTLE, GENTLE), 2, generator, 120)
    model = fitted_ensemble(logs, generator)
    return model, logs, toy.demonstrations(shown), toy.statistics_of(logs)


def real_distance_from_goal(seed, **pessimism):
    generator = make_generator(seed, "milo")
    sizes = {"episodes": 32, "steps": 30, "horizon": 30, "expert_starts": 0.0, "early_starts": 0.0}
    config = OptimizeConfig(
        iterations=60,
        averaging=0.5,
        imagination=OptimizeConfig().imagination.model_copy(update=sizes),
        npg=NPGConfig(
            kl_first=0.03,
            kl_last=0.01,
            discount=0.9,
            cloning_weight=0.0,
            critic=CriticConfig(hidden=[16], steps=10),
        ),
    )
    matched = RewardConfig(input="s", features=64, **pessimism)
    list(milo := milo_in(world(), config, matched, -1.5, generator))
    steps = toy.walk(lambda x: with_grip(milo.policy.act(x)[0]), 20, generator)
    return (steps.next_observations[steps.ended] - 1).abs().mean().item()


def test_the_model_fills_the_gap_too_kindly():
    predicted, _ = world()[0].predict(torch.zeros(1, 1), torch.ones(1, 1))
    assert predicted.min() > toy.move(0, torch.tensor(GENTLE))  # The real cart stays at 0.


def test_the_cart_arrives_only_with_pessimism():
    assert real_distance_from_goal(0) < 0.2
    assert real_distance_from_goal(0, penalty_weight=0.0, excess_penalty=0.0) > 0.5
