import torch

from pipeline.core.types import Transitions
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.ranking import most_like_the_expert
from pipeline.rewards.space import MatchingSpace
from tests import toy


def resting_at(place, steps, fails=False):
    rows, last = torch.full((steps, 1), float(place)), torch.arange(steps) == steps - 1
    return Transitions(rows, 0 * rows, rows, last & fails, last & (not fails))


def test_the_best_episodes_are_near_the_expert_and_do_not_fail_early(generator):
    episodes = [resting_at(0, 20), resting_at(2, 2, fails=True), resting_at(1.8, 20)]
    logs = Transitions.concatenate([*episodes, resting_at(1, 20), resting_at(-1, 20)])
    statistics = toy.statistics_of(toy.random_walks(generator))
    expert = toy.demonstrations(resting_at(2, 5))
    space = MatchingSpace(expert, statistics, RewardConfig(), generator)

    best = most_like_the_expert(logs, space, 0.2, horizon=20)
    assert torch.equal(best.observations, episodes[2].observations)
    assert len(most_like_the_expert(logs, space, 1.0, horizon=20)) == len(logs)
