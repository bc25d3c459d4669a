"""The scorecard's figures, on episodes whose right values can be worked out by hand."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.scorecard import amount
from pipeline.core.types import Transitions
from pipeline.offline.config import Goal
from pipeline.offline.measures import measure
from pipeline.offline.objectives.aims import Aims
from pipeline.offline.scoring import some_episodes
from tests.offline.test_parts import task_of

TASK = replace(task_of("level [m]", "target [m]", inputs=(1,)), period=0.5)
TRACK = {"track": {"level": {"target": "target", "tolerance": 0.1}}}


def episode(levels, targets, failed=False):
    rows = torch.tensor([levels, targets], dtype=torch.float32).T
    last = torch.arange(len(rows) - 1) == len(rows) - 2
    commands = torch.arange(len(last)).remainder(2)[:, None] - 0.25
    return Transitions(rows[:-1], commands, rows[1:], last & failed, last & (not failed))


def figures(goal, *episodes):
    steps = Transitions.concatenate(episodes)
    found = measure(steps, Aims(Goal(**goal), TASK, steps), TASK)
    return {key: x.value() for key, x in found.items()}


def test_a_step_response_gives_its_textbook_figures():
    resting, rising = [0] * 11, [0, 1, 2.5, 1.75, *[2.05] * 6]
    found = figures(
        TRACK | {"within": {"level": {"high": 2.2}}}, episode(resting + rising, [0] * 11 + [2] * 10)
    )
    expected = {
        "mean_error_level": (2 + 1 + 0.5 + 0.25 + 6 * 0.05) / 20,
        "worst_error_level": 2,
        "overshoot_level": 0.5,
        "settling_time_level": 4 * 0.5,
        "remaining_offset_level": 0.05 / 2,
        "outside_level": 1 / 20,
        "failures": 0,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    effort, movement = (x for key, x in found.items() if key.startswith(("effort", "movement")))
    assert (effort, movement) == pytest.approx((0.5, 19 / 20))


def test_an_ending_at_the_goal_is_a_success_and_any_other_a_failure():
    arrives, crashes = episode([3, 2, 1, 1], [1] * 4, True), episode([3, 4, 5], [1] * 3, True)
    goal = {"reach": TRACK["track"]}
    found = figures(goal, arrives, crashes, episode([3, 3], [1, 1]), arrives)
    assert (found["successes"], found["failures"], found["time_to_succeed"]) == (0.5, 0.25, 1.0)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=9), st.integers(1, 5), st.integers(1, 12))
def test_drawn_episodes_are_unbroken_and_within_their_limits(lengths, count, longest):
    recorded = Transitions.concatenate([episode(range(x), [0] * x) for x in lengths])
    drawn = some_episodes(recorded, count, longest).episodes()
    assert 1 <= len(drawn) <= count
    assert all(len(x) <= longest and (x.observations[:, 0].diff() == 1).all() for x in drawn)


def test_small_and_large_figures_keep_their_digits():
    shown = [amount(x) for x in (0.000123, 1000, 12345.6, None)], amount(0.004, "share")
    assert shown == (["0.000123", "1,000", "12,346", "-"], "0.4%")
