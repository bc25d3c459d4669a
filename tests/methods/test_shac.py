"""Gradients through the model."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from pipeline.dynamics.config import ImaginationConfig
from pipeline.dynamics.member_pairs import MemberPairs
from pipeline.dynamics.model_env import ModelEnv
from pipeline.learners.cloning import new_policy
from pipeline.learners.config import CloningConfig, CriticConfig
from pipeline.methods.refine import shac
from pipeline.methods.refine.shac import SHAC, bootstrapped_return
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.imitation import SmallBatchReward
from pipeline.rewards.space import MatchingSpace
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot
from tests import toy
from tests.toy_learning import fitted_ensemble


@pytest.mark.parametrize(("ending", "after"), [("terminated", 0), ("truncated", 0.25 * 10)])
def test_each_piece_of_an_episode_is_discounted_from_its_own_start(ending, after):
    rollout = toy.rollout_of(
        *torch.zeros(2, 4, 1, 1),
        rewards=torch.tensor([[1.0], [2], [3], [4]]),
        episode_steps=torch.tensor([[7], [8], [1], [2]]),
        **{ending: torch.tensor([[False], [True], [False], [False]])},
    )
    by_hand = (1 + 0.5 * 2 + after) + (3 + 0.5 * 4 + 0.25 * 10)
    assert bootstrapped_return(rollout, torch.full((4, 1), 10.0), 0.5) == by_hand / 4


def test_a_pair_gives_the_mean_and_the_distance_of_two_members():
    logs = toy.random_walks(generator := torch.Generator().manual_seed(0), 2)
    model = fitted_ensemble(logs, generator, steps=2, members=3, mixed_precision=False)
    rows, own = logs[:5], torch.tensor([0, 0, 1, 1, 2])
    every = model.advance(rows.observations, rows.actions)
    first, second = every[own, range(5)], every[(own + 1) % 3, range(5)]
    means, distances = MemberPairs(model).predict(rows.observations, rows.actions)
    torch.testing.assert_close(means[0], (first + second) / 2)
    torch.testing.assert_close(distances, model.changes.rescale(first - second).norm(dim=1))


@pytest.fixture(autouse=True)
def _quick_learning(monkeypatch):
    monkeypatch.setattr(shac, "_LEARNING_RATE", 0.005)
    monkeypatch.setattr(shac, "_CRITIC", CriticConfig(hidden=[8], activation="silu", steps=1))


def training(iterations):
    """Only states are rewarded, so all that the policy learns comes through the dynamics."""
    logs = toy.random_walks(generator := torch.Generator().manual_seed(0), 10)
    expert, moments = toy.expert_pairs(generator), toy.statistics_of(logs)
    config = ImaginationConfig(episodes=32, horizon=30, expert_starts=0.0)
    env = ModelEnv(toy.ScriptedModel(toy.move), 1.0, toy.LINE, logs, expert, config, generator)
    rewarding = RewardConfig(input="s", features=32)
    reward = SmallBatchReward(MatchingSpace(expert, moments, rewarding, generator), rewarding)
    start = new_policy(toy.LINE, moments, CloningConfig(hidden=[1]), generator)
    with torch.no_grad():  # It comes to rest at 0.5.
        start.net.weights[0].fill_(0.3), start.net.weights[1].fill_(-3)
        start.net.biases[0].fill_(-0.3 * float(start.inputs(torch.tensor([0.5]))))
    return SHAC(start, env, reward, 8, iterations, generator)


@pytest.mark.parametrize(("kl_weight", "place"), [(0.01, 1), (100, 0.5)])
def test_it_reaches_the_experts_place_unless_it_is_held_at_its_start(kl_weight, place, monkeypatch):
    monkeypatch.setattr(shac, "_KL_WEIGHT", kl_weight)
    list(run := training(50))
    walks = toy.walk(lambda x: run.policy.act(x)[0], 20, torch.Generator().manual_seed(1))
    assert abs(walks.next_observations[walks.ended].mean() - place) < 0.15


def test_it_resumes_to_the_same_weights(tmp_path):
    whole, resumed = training(13), training(13)
    for metrics in whole:
        if metrics["step"] == 6:
            write_snapshot(tmp_path / "state", whole.capture())
    resumed.restore(read_snapshot(tmp_path / "state"))
    assert len(list(resumed)) == 7
    assert torch.equal(*(parameters_to_vector(x.policy.parameters()) for x in (whole, resumed)))
