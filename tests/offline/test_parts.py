"""The library on arrays: aims, what is read from an expert, rollouts and the optimiser."""

import copy
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils import parameters_to_vector

from pipeline.api.policy import TrainedPolicy
from pipeline.core.centring import Centring
from pipeline.core.seeds import make_generator
from pipeline.core.task import Task
from pipeline.core.types import Transitions
from pipeline.core.window import Angle, Window
from pipeline.datasets.endings import Endings
from pipeline.dynamics.config import EnsembleConfig, ImaginationConfig
from pipeline.learners.config import CloningConfig
from pipeline.nets.familiarity import Familiarity
from pipeline.offline import train
from pipeline.offline.config import Goal, GradientsConfig, OptimizeConfig, SelectionConfig
from pipeline.offline.judge import Judge
from pipeline.offline.model import fit_model
from pipeline.offline.objectives.aims import Aims, completed
from pipeline.offline.objectives.endings import are_successes
from pipeline.offline.objectives.reading import filled_in, read_aims
from pipeline.offline.problem import Problem
from pipeline.offline.simulator import Simulator
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot
from tests import toy

MODEL = EnsembleConfig(hidden=[8], activation="silu", linear=True, steps=50, mixed_precision=False)
CLONING = CloningConfig(hidden=[8], steps=20)
OPTIMIZE = OptimizeConfig(
    iterations=60,
    imagination=ImaginationConfig(episodes=16, steps=8),
    gradients={"learning_rate": 0.03},
)


def task_of(*names, actions=1, **window):
    bounds = (-1.0,) * actions, (1.0,) * actions
    layout = Window(len(names), actions, **window)
    return Task(
        "", "", len(names), *bounds, 100, observation_parts=dict.fromkeys(names, 1), window=layout
    )


def steps_of(task, *columns):
    """From a (runs, steps) array for each column."""
    rows = torch.tensor(np.stack(np.broadcast_arrays(*columns), -1)).float()
    states = task.state_layout.present(rows)
    last = torch.arange(rows.shape[1] - 1).expand(len(rows), -1) == rows.shape[1] - 2
    actions = torch.zeros(*last.shape, task.action_size)
    steps = Transitions(states[:, :-1], actions, states[:, 1:], last & False, last)
    return steps.map(lambda x: x.flatten(0, 1))


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(0.1, 2))
def test_an_angles_error_goes_the_short_way_round(angle, target, tolerance):
    task = task_of("angle", angles=(Angle(0),))
    steps = steps_of(task, [[0, angle]])
    goal = Goal(track={"angle": {"target": target, "tolerance": tolerance}})
    gap = abs(math.remainder(angle - target, math.tau))
    assert Aims(goal, task, steps).misses(steps).abs().item() * tolerance == pytest.approx(
        gap, abs=1e-4
    )


def test_aims_are_in_the_users_units_where_columns_are_centred():
    task = replace(task_of("north", "wanted"), centring=Centring((5e6, 5e6 + 10), (1.0, 2.0)))
    steps = steps_of(task, [[0, 3]], [[0, -4]])
    for target, miss in (("wanted", 1.0), (5e6 + 2.5, 0.5)):
        goal = Goal(track={"north": {"target": target, "tolerance": 1.0}})
        assert Aims(goal, task, steps).misses(steps).item() == pytest.approx(miss)


@pytest.mark.parametrize(("key", "sign"), [("minimise", 1), ("maximise", -1)])
def test_an_amount_costs_in_its_direction_and_one_on_average(key, sign):
    task = task_of("yield")
    logs = steps_of(task, np.linspace(0, 9, 10)[None])
    costs = Aims(completed(Goal(**{key: "yield"}), task, logs), task, logs).cost(logs)
    assert (sign * costs.diff() > 0).all() and costs.mean() == pytest.approx(1)


def test_a_crash_that_ends_at_rest_on_the_pad_is_no_success():
    task, zero = task_of("height", "speed"), {"target": 0.0, "tolerance": 0.1}
    ends, before = np.zeros((2, 2), "f"), np.float32([[0.01, -0.15], [0.1, -3]])
    endings = Endings(ends, True, before, *before, before)
    reach = Goal(reach={"height": zero, "speed": zero}).reach
    assert are_successes(task, reach, endings).tolist() == [True, False]


def settling(runs, seed, rate, targets):
    """A level, its rate, a temperature that rests at three times the level, and the set-point."""
    draws, times = np.random.default_rng(seed), np.arange(101)
    levels = targets + draws.normal(size=(runs, 1)) * np.exp(-rate * times)
    return levels, np.gradient(levels, axis=1), 3 * levels + 5, targets


@pytest.mark.parametrize("shown", [[1.0, 1.0, 1.0], [0.5, 2.0, 3.0]])
def test_the_set_point_is_read_and_neither_a_rate_nor_a_constant_that_follows_it(shown):
    task = task_of("level", "rate", "heat", "target", inputs=(3,))
    logs = settling(50, 0, 0.02, np.random.default_rng(2).uniform(0, 4, (50, 1)))
    runs = settling(3, 1, 0.3, np.array(shown)[:, None])
    goal = read_aims(task, steps_of(task, *logs), steps_of(task, *runs))
    assert {name: aim.target for name, aim in goal.track.items()} == {"level": "target"}


def test_the_set_point_is_read_from_an_expert_that_goes_ten_times_as_far_as_the_logs():
    task, targets = task_of("level", "rate", "heat", "target", inputs=(3,)), np.linspace(-2, 2, 5)
    logs = [0.1 * x for x in settling(50, 0, 0.02, targets.repeat(10)[:, None])]
    runs = [x + 0.05 * (i == 0) for i, x in enumerate(settling(5, 1, 0.3, targets[:, None]))]
    goal = read_aims(task, steps_of(task, *logs), steps_of(task, *runs))
    assert goal.track["level"].target == "target"


def test_a_position_on_a_spring_is_not_taken_for_the_rate_of_its_speed():
    task, times = task_of("position", "speed", "target", inputs=(2,)), np.arange(101)

    def swinging(targets, damping):
        positions = targets[:, None] + np.exp(-damping * times) * np.cos(0.3 * times)
        return steps_of(task, positions, np.gradient(positions, axis=1), targets[:, None])

    logs, runs = swinging(np.linspace(-0.1, 0.1, 20), 0.0), swinging(np.linspace(-1, 1, 3), 0.3)
    assert {k: x.target for k, x in read_aims(task, logs, runs).track.items()} == {
        "position": "target"
    }


def test_an_expert_no_steadier_than_the_logs_shows_no_aim():
    task = task_of("level", "rate", "heat", "target", inputs=(3,))
    steps = steps_of(task, *settling(50, 0, 0.02, np.linspace(0, 4, 50)[:, None]))
    assert not read_aims(task, steps, steps[::3]).has_aims


def test_a_gait_has_no_aims_although_its_speed_is_steady():
    task, draws = task_of("speed", "a", "b", "c", "d", actions=4), np.random.default_rng(0)
    joints = [np.sin(0.5 * np.arange(101) + draws.normal(size=(20, 1))) for _ in range(4)]
    logs = steps_of(task, draws.uniform(0, 2, (20, 1)) + 0.2 * joints[0], *joints)
    runs = steps_of(task, 3 + 0.2 * joints[0], *joints)
    assert not read_aims(task, logs, runs).has_aims
    parked = (0.01 * joints[0], 0.01 * joints[1])  # Two further joints rest at their stops.
    wider = task_of("speed", "a", "b", "c", "d", "e", "f", actions=4)
    wide_logs = steps_of(
        wider, draws.uniform(0, 2, (20, 1)) + 0.2 * joints[0], *joints, *joints[:2]
    )
    assert not read_aims(
        wider, wide_logs, steps_of(wider, 3 + 0.2 * joints[0], *joints, *parked)
    ).has_aims
    still = steps_of(task, 3 + 0.2 * joints[0], *(x[:, :1] for x in joints))
    assert "speed" in read_aims(task, logs, still).track


def test_stated_aims_win_and_read_ones_fill_in_with_less_weight():
    task = task_of("x", "y")
    logs = steps_of(task, [[1, 1, -1]], [[1, 1, -1]])
    tight = {"target": 0.0, "tolerance": 0.001}
    stated = Goal(track={"x": {"target": 0.0, "tolerance": 0.1}})
    goal = filled_in(stated, Goal(track={"x": tight | {"target": 5.0}, "y": tight}), task, logs)
    assert goal.track["x"] == stated.track["x"] and goal.track["y"].tolerance == 0.2


def model_of(problem, generator):
    data = problem.task, problem.logs, problem.holdout, problem.expert
    return fit_model(*data, toy.statistics_of(problem.logs), MODEL, generator, generator)


@cache
def problem_and_model():
    generator = make_generator(0, "line")
    logs, holdout = toy.random_walks(generator, 40), toy.random_walks(generator, 10)
    near = Familiarity.fit(
        logs.observations, holdout.observations, logs.observations[:0], generator
    )
    task = replace(toy.LINE, familiarity=near)
    goal = completed(Goal(track={"obs_0": 1}), task, logs)
    problem = Problem(task, logs, holdout, toy.demonstrations(logs[:0]), goal)
    return problem, model_of(problem, generator)


def test_a_varied_plant_takes_commands_with_its_gain_load_and_delay(generator):
    problem, model = problem_and_model()
    simulator = Simulator(model, problem.task, problem.logs, generator)
    starts = simulator.reset(torch.zeros(4, dtype=torch.long))
    changes = {"gains": 0.5, "loads": 0.1, "delays": 0.25, "last": -1.0}
    starts = replace(starts, **{k: torch.full((4, 1), x) for k, x in changes.items()})
    rollout, _ = simulator.rollout(lambda x, own: (torch.ones_like(x), own), starts, 2, noise=0)
    moves = (rollout.next_observations - rollout.observations)[:, 0, 0] / 0.2
    assert moves.tolist() == pytest.approx([0.35, 0.6], abs=0.01) and (rollout.actions == 1).all()


def test_the_whole_method_reaches_the_goal_in_the_true_system(generator):
    problem, _ = problem_and_model()
    statistics = toy.statistics_of(problem.logs)
    policy, _, verdict = train.train(problem, statistics, MODEL, CLONING, OPTIMIZE, generator)
    running = TrainedPolicy(policy)
    steps = toy.walk(lambda x: torch.tensor(running.act(x.numpy())), 10, generator)
    assert (steps.next_observations[steps.ended] - 1).abs().max() < 0.05
    assert (verdict.level, verdict.delivered) == ("trusted", "optimised")


@pytest.mark.parametrize(
    ("scores", "last"), [([0.8] * 3, 3), ([0.4] * 3, 4), ([0.95, 0.952, 0.954], 4)]
)
def test_the_optimiser_stops_only_at_a_good_and_level_score(scores, last, generator):
    problem, model = problem_and_model()
    start = train.warm_start(problem, CLONING, True, generator)
    changes = {"iterations": 4, "inner_steps": 1, "selection": SelectionConfig(patience=2)}
    config = OPTIMIZE.model_copy(update=changes)
    training = train.optimiser(problem, model, 1.0, start, config, generator)
    for score in scores:
        next(training)
        training.note_score(score)
    assert 3 + len(list(training)) == last


@pytest.mark.parametrize(("score", "goes_back"), [(0.56, False), (0.5, True), (torch.nan, True)])
def test_a_setback_leads_back_to_the_best_policy_with_shorter_steps(score, goes_back, generator):
    problem, model = problem_and_model()
    policy = train.warm_start(problem, CLONING, True, generator)
    config = OPTIMIZE.model_copy(update={"iterations": 20, "inner_steps": 1, "averaging": 0.0})
    training = train.optimiser(problem, model, 1.0, policy, config, generator)

    def weights_after(iterations):
        for _ in range(iterations):
            next(training)
        return parameters_to_vector(policy.parameters()).detach()

    best = weights_after(2)
    training.note_score(0.6)
    usual_step = torch.dist(best, weights_after(1))
    weights_after(2)
    training.note_score(score)
    distance = torch.dist(best, weights_after(1)) / usual_step
    assert 0 < distance < 0.4 if goes_back else distance > 2


def test_the_optimiser_resumes_to_the_same_weights(tmp_path):
    problem, model = problem_and_model()
    start = train.warm_start(problem, CLONING, True, make_generator(0, "start"))

    def optimiser():
        config, generator = OPTIMIZE.model_copy(update={"iterations": 6}), make_generator(0, "run")
        return train.optimiser(problem, model, 1.0, copy.deepcopy(start), config, generator)

    whole, first, second = optimiser(), optimiser(), optimiser()
    list(whole), [next(first) for _ in range(3)]
    write_snapshot(tmp_path / "state", first.capture())
    second.restore(read_snapshot(tmp_path / "state"))
    assert len(list(second)) == 3 and not torch.equal(whole.policy.linear, start.linear)
    torch.testing.assert_close(
        second.policy.state_dict(), whole.policy.state_dict(), atol=0, rtol=0
    )


def test_an_unstable_plants_model_is_judged_in_closed_loop(generator):
    """Its logs stay near zero only by feedback, and a replay without it drifts off."""

    def recorded(runs):
        states, rows = torch.zeros(runs, 1), []
        for step in range(60):
            actions = -0.8 * states + 0.2 * torch.randn(runs, 1, generator=generator)
            later = 1.3 * states + actions + 0.02 * torch.randn(runs, 1, generator=generator)
            last = torch.full((runs,), step == 59)
            rows.append(Transitions(states, actions, later, last & False, last))
            states = later
        return Transitions.stack(rows).map(lambda x: x.transpose(0, 1).flatten(0, 1))

    logs = recorded(30)
    problem = Problem(toy.LINE, logs, recorded(10), toy.demonstrations(logs[:0]))
    model = model_of(problem, generator)
    clone = train.warm_start(problem, CloningConfig(hidden=[8], steps=300), False, generator)
    judge = Judge(problem, model, 1.0, GradientsConfig(), 0)
    closed, opened = judge.model_evidence(clone), judge.model_evidence()
    assert closed["error"] < 0.2 * closed["no_change"] and opened["error"] > opened["no_change"]
