import pytest
import torch

from pipeline.core.seeds import make_generator
from pipeline.core.types import Experience
from pipeline.learners.cloning import new_policy
from pipeline.learners.config import CloningConfig, IQLConfig
from pipeline.learners.iql import IQL, expectile_loss
from pipeline.methods.loops.rounds import Rounds
from tests import toy
from tests.online_runs import taken_over

GOAL = 0.5


def learner(**settings):
    generator = make_generator(0, "iql")
    logs = toy.random_walks(generator)
    # Paid for where a step starts, so that an action only counts through the values.
    data = Experience(**logs.columns(), rewards=-(logs.observations[:, 0] - GOAL).abs())
    policy = new_policy(toy.LINE, toy.statistics_of(logs), CloningConfig(hidden=[16]), generator)
    config = IQLConfig(hidden=[32], discount=0.8, learning_rate=1e-2, target_rate=0.1, **settings)
    return Rounds(IQL(policy, data, config, generator), config.updates)


def final_distance(**settings):
    list((iql := learner(updates=200, **settings)).steps())
    steps = toy.walk(lambda x: iql.loop.policy.act(x)[0], 20, make_generator(0, "test"))
    return (steps.next_observations[steps.ended] - GOAL).abs().mean().item()


def test_it_finds_the_goal_in_random_logs_where_plain_cloning_does_not():
    assert final_distance() < 0.1 and final_distance(inverse_temperature=0.0) > 0.3


def test_the_expectile_weighs_errors_by_their_sign():
    assert expectile_loss(torch.tensor([2.0, -1.0]), 0.7).item() == pytest.approx((2.8 + 0.3) / 2)


def test_it_resumes_to_the_same_weights(tmp_path):
    whole, first, second = (learner(updates=10) for _ in range(3))
    list(whole), list(taken_over(first, second, 4, tmp_path))
    resumed, expected = (x.loop.policy.state_dict() for x in (second, whole))
    torch.testing.assert_close(resumed, expected, rtol=0, atol=0)
