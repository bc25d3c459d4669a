import statistics
from dataclasses import replace

import pytest
import torch

from pipeline.core.errors import UnderstudyError
from pipeline.core.seeds import make_generator
from pipeline.core.types import Transitions
from pipeline.learners.config import CriticConfig, NPGConfig
from pipeline.learners.npg import NPG
from pipeline.nets.policy import GaussianPolicy
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.imitation import ImitationReward
from pipeline.rewards.space import MatchingSpace
from tests import toy

OFFLINE = toy.random_walks(make_generator(0, "offline"))
EXPERT = toy.expert_pairs(make_generator(0, "expert"))


def space_for(config, expert=EXPERT):
    return MatchingSpace(expert, toy.statistics_of(OFFLINE), config, make_generator(0, "features"))


def relabel(uncertainty=0.0, **settings):
    """Two steps: at the expert's resting place, and far from it."""
    config, states = RewardConfig(**settings), torch.tensor([[[1.0], [-1.0]]])
    rollout = toy.rollout_of(states, 0 * states, uncertainty=torch.full((1, 2), uncertainty))
    rewards, metrics = ImitationReward(space_for(config), config).relabel(rollout)
    return rewards[0], metrics


@pytest.mark.parametrize("kind", ["mixed", "mmd", "nearest"])
@pytest.mark.parametrize(("inputs", "width"), [("s", 1), ("sa", 2), ("ss", 2), ("sas", 3)])
def test_looking_like_the_expert_pays_and_nothing_is_negative(kind, inputs, width):
    (near, far), _ = relabel(1.0, kind=kind, input=inputs, penalty_weight=0.9)
    assert near > far >= 0
    assert space_for(RewardConfig(input=inputs)).expert_points.shape == (len(EXPERT), width)


def test_the_penalty_in_both_forms():
    sure, _ = relabel(0.0, penalty_weight=0.4)
    unsure, metrics = relabel(0.5, penalty_weight=0.4)
    torch.testing.assert_close(unsure, 0.8 * sure)
    assert metrics["imitation_reward"] - metrics["penalty"] == pytest.approx(unsure.mean().item())
    assert metrics["penalised_mmd"] == pytest.approx(0.6 * metrics["mmd"] + 0.2)

    plain, _ = relabel(0.0, kind="mmd", form="published", penalty_weight=0.0)
    assert 0 == plain[1] < plain[0] <= 1
    penalised, _ = relabel(0.5, kind="mmd", form="published", penalty_weight=0.4)
    torch.testing.assert_close(penalised, 0.6 * plain - 0.2)


def test_the_mixed_rewards_parts_have_their_shares_and_the_constant_one_keeps_the_penalty():
    mmd, nearest, mixed = (relabel(kind=kind)[0] for kind in ("mmd", "nearest", "mixed"))
    torch.testing.assert_close(mixed, 0.8 * mmd + 0.2 * nearest / nearest.sum())
    assert relabel(0.5, kind="constant", penalty_weight=0.5)[0].tolist() == [0.75, 0.75]


def test_uncertainty_past_the_tolerated_costs_without_limit():
    at_threshold, tolerated, beyond = (relabel(x)[0] for x in (1.0, 1.5, 5.5))
    torch.testing.assert_close(tolerated, at_threshold)
    torch.testing.assert_close(beyond, at_threshold - 2)


def test_whitening_rewards_a_small_steady_gap_that_the_plain_witness_barely_sees(generator):
    def states(offset):
        wide = torch.randn(2000, 1, generator=generator)
        return torch.cat([wide, wide + offset], 1)

    def as_steps(rows):
        never = torch.zeros(len(rows), dtype=torch.bool)
        return Transitions(rows, rows[:, :1], rows, never, ~never)

    expert, offsets = as_steps(states(0.0)), 0.3 * torch.rand(2000, 1, generator=generator)
    rows = states(offsets) + 0.3
    rollout = toy.rollout_of(rows[None], rows[None, :, :1])

    def preference_for_small_offsets(ridge):
        config = RewardConfig(kind="mmd", input="s", whitening_ridge=ridge)
        space = MatchingSpace(
            toy.demonstrations(expert), toy.statistics_of(expert), config, generator
        )
        rewards = ImitationReward(space, config).relabel(rollout)[0]
        return -torch.corrcoef(torch.cat([rewards, offsets.T]))[0, 1]

    assert preference_for_small_offsets(0.01) > preference_for_small_offsets(None) + 0.15


def distance_after_learning(seed, **settings):
    """NPG learns on the true line from this reward alone. It starts 1 away from the expert."""
    generator = make_generator(seed, "npg")
    config = RewardConfig(features=128, feature_memory=0.0, **settings)
    reward = ImitationReward(space_for(config), config)
    policy = GaussianPolicy.for_task(toy.LINE, [16], generator)
    policy.reset_log_std(-1)
    critic = CriticConfig(hidden=[16], steps=10, learning_rate=0.02, batch_size=128)
    rule = NPGConfig(kl_first=0.03, kl_last=0.001, discount=0.7, critic=critic)
    learner, ends = NPG(policy, rule, generator), (torch.arange(15) == 14)[:, None].expand(15, 32)
    for update in range(20):
        states, drawn = [0.3 * torch.randn(32, 1, generator=generator)], []
        for _ in ends:
            drawn.append(policy.act(states[-1], generator)[0])
            states.append(toy.move(states[-1], drawn[-1]))
        states, drawn = torch.stack(states), torch.stack(drawn)
        rest = {"next_observations": states[1:], "truncated": ends, "unclipped_actions": drawn}
        rollout = toy.rollout_of(states[:-1], drawn.clamp(-1, 1), **rest)
        learner.update(replace(rollout, rewards=reward.relabel(rollout)[0]), update / 20)
    steps = toy.walk(lambda x: policy.act(x)[0], 20, generator)
    return (steps.next_observations[steps.ended] - 1).abs().mean().item()


def test_the_published_unwhitened_mmd_alone_leads_to_the_expert():
    """Seeds 0 to 4 end 0.03, 0.09, 0.15, 0.5 and 0.15 away."""
    distances = (distance_after_learning(seed, kind="mmd", form="published") for seed in range(3))
    assert statistics.median(distances) < 0.3


def test_the_mmd_is_the_gaussian_kernels():
    space = space_for(RewardConfig(features=30_000))
    ours, theirs = space.points(OFFLINE[:200]), space.expert_points

    def kernel(x, y):
        return torch.exp(-torch.cdist(x, y).square() / (2 * space.bandwidth**2)).mean().item()

    exact = kernel(ours, ours) + kernel(theirs, theirs) - 2 * kernel(ours, theirs)
    assert space.mmd(space.mean_features(ours)) == pytest.approx(exact, rel=0.05)
    assert space.mmd(space.mean_features(theirs)) == 0


def test_next_states_are_asked_for_by_name():
    expert = EXPERT.map(torch.clone)
    expert.has_successor.fill_(False)
    assert len(space_for(RewardConfig(input="sa"), expert).expert_points) == len(expert)
    with pytest.raises(UnderstudyError, match="no next_observations"):
        space_for(RewardConfig(input="ss"), expert)
