import itertools
import json
from copy import deepcopy
from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.planning import lqr
from pipeline.core.seeds import make_generator
from pipeline.core.task import HealthyRange
from pipeline.dynamics.model_world import ModelWorld
from pipeline.envs.changing_maze import changing_maze, walls_of
from pipeline.envs.physics import Physics
from pipeline.envs.registry import make_env
from pipeline.envs.scenes import hopper, maze
from pipeline.methods.planning.config import PlanningConfig
from pipeline.methods.planning.recipe import FixedPolicyAgent, LifelongRun, new_agent
from pipeline.planning.adaptive import bellman_errors, needed_horizon
from pipeline.planning.config import MPPIConfig, ValueConfig
from pipeline.planning.mppi import MPPI
from pipeline.planning.values import ValueEnsemble, many_step_targets, soft_maximum
from pipeline.project.layout import params_of
from pipeline.project.validation import validate
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot
from tests import toy
from tests.projects import make_project, query, run_online, runs

SMALL = {
    "steps": 80,
    "goals": [0.0, -0.6],
    "mppi": {"horizon": 6, "samples": 12, "iterations": 3, "discount": 0.8},
    "values": {"hidden": [16], "steps": 4, "scale": 0.3},
    "prior": {"hidden": [32], "steps": 12, "batch_size": 64, "learning_rate": 1e-2},
    "adaptive": {"error_limit": 0.1},
    "rehearsal": {"rollouts": 8, "steps": 6, "hidden": [16]},
    **{x: {"learning_rate": 2e-2, "discount": 0.8, "critic": {"steps": 2}} for x in ("vpg", "ppo")},
}
SMALL["ppo"]["epochs"] = 2


def corridor():
    """The maze's ball, paid for being where the goal says along its first corridor."""
    return replace(
        maze(),
        observe=lambda now: 3 * (now.positions[..., :1] - now.goal[..., None]),
        reward=lambda _, __, after: -(after.positions[..., 0] - after.goal).abs(),
    )


def life(name, **changes):
    config, world = (
        validate(PlanningConfig, params_of("planning"), SMALL, changes),
        Physics(corridor()),
    )
    return LifelongRun(world, new_agent(name, world, config, make_generator(0, "")), config)


@cache
def lived(name):
    """A whole run, its state after 70 of its 80 steps, and its rewards from then on."""
    list(itertools.islice((run := life(name)).steps(), 70))
    state = deepcopy(run.capture())
    return run, state, [row["reward"] for row in run]


def test_mppi_comes_within_five_percent_of_lqr():
    costs = lqr(seed=100, steps=12)
    assert costs["lqr"] * 0.999 < costs["mppi"] < costs["lqr"] * 1.05


class Line:
    def predict(self, places, actions):
        return toy.move(places, actions)[None], places[:, 0] * 0


@pytest.mark.parametrize(("edge", "furthest"), [(9.0, 2.0), (1.0, 1.0)])
def test_a_plan_earns_nothing_past_a_termination(generator, edge, furthest):
    task = replace(toy.LINE, healthy=(HealthyRange(slice(0, 1), high=edge),))
    world = ModelWorld(lambda x, pushes: (Line().predict(x, pushes)[0].mean(0), 1 + x[:, 0]), task)
    planner, places, plans = (
        MPPI(world, task, MPPIConfig(horizon=8), generator),
        torch.zeros(2, 1),
        None,
    )
    for _ in range(10):
        actions, plans = planner.act(places, None, plans)
        places = toy.move(places, actions)
    assert ((0.7 * furthest < places) & (places < furthest + 1e-6)).all()


def test_threaded_rollouts_from_a_saved_state_are_gymnasiums_own(generator):
    actions = torch.rand(3, 10, 3, generator=generator) * 2 - 1
    with Physics(hopper(is_quick=False), threads=2) as world, make_env("Hopper-v5", {}) as env:
        env.reset(seed=0)
        body = env.unwrapped
        futures = world.unroll(world.saved_state(body.data, 2.0).expand(3, -1), actions)
        for step, action in enumerate(actions[2]):
            speed = env.step(action.numpy())[4]["x_velocity"]
            paid = 2 - abs(speed - 2) - 5 * (body.data.qpos[1] - 1.8) ** 2 - 0.1 * action @ action
            assert futures.rewards[2, step].item() == pytest.approx(paid.item(), abs=1e-4)
        torch.testing.assert_close(futures.states[2, -1], world.saved_state(body.data, 2.0))
        assert world.steps == 30


def test_optimism_runs_from_the_mean_to_the_maximum():
    values = torch.tensor([[0.0, 1000], [4, 1000]])
    assert soft_maximum(values, 0.01).tolist() == pytest.approx([2 + 0.01 * 4 / 2, 1000], rel=1e-5)
    assert soft_maximum(values, 1000).tolist() == pytest.approx([4, 1000], abs=1e-3)


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=9), st.integers(1, 12), st.floats(0, 1))
def test_targets_and_bellman_errors_are_their_plain_sums(rewards, steps, discount):
    values = [3.0 * i for i in range(len(rewards) + 1)]

    def onward(start, stop):
        terms = [*rewards[start:stop], values[stop]]
        return sum(discount**age * x for age, x in enumerate(terms))

    starts, end = range(len(rewards)), len(rewards)
    paid, said = torch.tensor(rewards), torch.tensor(values)
    targets = [onward(x, min(end, x + steps)) for x in starts]
    errors = [abs(onward(x, end) - values[x]) for x in starts]
    assert many_step_targets(paid, said[1:], steps, discount).tolist() == pytest.approx(
        targets, abs=1e-3
    )
    assert bellman_errors(paid, said, discount).tolist() == pytest.approx(errors, abs=1e-3)


def test_the_horizon_reaches_the_last_large_error():
    assert [needed_horizon(torch.tensor([9.0, 0, 5, 0]), x) for x in (1, 6, 9)] == [3, 1, 1]


def test_values_agree_where_life_has_been_and_stay_apart_elsewhere(generator):
    config = ValueConfig(hidden=[16], scale=1.0, every=1, learning_rate=1e-2)
    values, home = ValueEnsemble(lambda x: x, 1, 0.5, config, generator), torch.zeros(1)
    for _ in range(30):
        values.learn(home, torch.tensor(1.0), home)
    near, far = values.each(torch.tensor([[0.0], [5]])).T
    assert near.tolist() == pytest.approx([2] * 6, abs=0.02) and far.std() > 0.3


@pytest.mark.parametrize("name", ["mppi", "polo", "aop", "vpg", "ppo"])
def test_each_agent_follows_a_changing_goal_and_resumes_exactly(tmp_path, name):
    whole, state, rest = lived(name)
    assert min(rest) > -0.15  # Standing still at the start pays -0.2 by then.
    assert whole.totals["total_reward"] > -16  # And -40 in all.
    write_snapshot(tmp_path / "state", state)
    (run := life(name)).restore(read_snapshot(tmp_path / "state"))
    assert [row["reward"] for row in run] == rest
    assert run.totals["simulator_steps"] == whole.totals["simulator_steps"]


def test_adaptive_planning_saves_steps_and_its_prior_works_alone():
    full, run = lived("mppi")[0], lived("aop")[0]
    assert full.totals["simulator_steps"] == 80 * 6 * (1 + 3 * 13)
    assert run.totals["simulator_steps"] < full.totals["simulator_steps"] / 2
    prior = FixedPolicyAgent(run._world, run._agent.policy)
    list(alone := LifelongRun(run._world, prior, run._config))
    assert alone.totals["total_reward"] > -16


def test_the_ball_passes_only_where_the_present_maze_has_no_wall(generator):
    pushes = torch.randn(40, 20, 2, generator=generator).sign().repeat_interleave(3, 1)
    with Physics(changing_maze()) as world:
        for number in (0, 1):
            futures = world.unroll(world.first_state(number).expand(40, -1), pushes)
            paths = (2 * world.moment(futures.states).positions + 2).long().tolist()
            moves = {tuple(map(tuple, sorted(x))) for y in paths for x in itertools.pairwise(y)}
            assert not moves & walls_of(number) and moves & walls_of(1 - number)
            assert (futures.rewards[:, 0] > -0.5).all() == bool(number)  # Odd ones end there.


def test_aop_looks_far_ahead_after_a_change_and_not_while_it_rests():
    adaptive = {"min_horizon": 2, "terminal_value": False, "persistence": 1.0, "error_limit": 0.3}
    run = life("aop", adaptive=adaptive, mppi={"iterations": 1}, prior={"steps": 5})
    horizons = [row["horizon"] for row in run]
    assert min(horizons) == max(horizons[35:40]) == max(horizons[-5:]) == 2 < horizons[40]


def test_rows_count_both_kinds_of_steps_with_or_without_a_policy(tmp_path, capsys):
    project = make_project(tmp_path)
    given = SMALL | {"learners": ["mppi", "aop"], "steps": 8}
    (project / params_of("planning")).write_text(json.dumps(given))
    run_online(project, "mppi", family="planning")
    printed = capsys.readouterr().out
    assert "8 steps, 1,920 more in planning" in printed and "safetensors" not in printed
    assert "hopper-planning-mppi" in runs(project, "understudy")[0][0]
    metrics = dict(query(project, "SELECT key, value FROM latest_metrics"))
    assert (metrics["env_steps"], metrics["simulator_steps"]) == (8, 1920)
    run_online(project, "aop", "train", "evaluate", family="planning")
    assert (
        "alone" in json.loads((project / "reports/planning/aop/metrics.json").read_text())["return"]
    )

    (project / params_of("planning")).write_text(json.dumps(given | {"scene": "hoper"}))
    with pytest.raises(SystemExit, match=r"planning/params\.yaml: scene: should be hopper, maze"):
        run_online(project, "aop", "validate", family="planning")
