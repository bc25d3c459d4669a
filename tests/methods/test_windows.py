"""Delay, hidden state, set-points, angles and limits, from the logs to the exported policy."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pipeline as understudy
from benchmarks.machines import MACHINES
from pipeline.api.policy import TrainedPolicy
from pipeline.core.files import read_record
from pipeline.core.task import Task
from pipeline.core.types import Demonstrations, Transitions
from pipeline.core.window import Angle, Window
from pipeline.datasets.prepare import gather
from pipeline.datasets.states import with_past
from pipeline.datasets.statistics import compute_statistics
from pipeline.diagnosis.roles import column_hints
from pipeline.dynamics.config import EnsembleConfig, ImaginationConfig
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.errors import Replay
from pipeline.dynamics.identification import identify
from pipeline.dynamics.model_env import ModelEnv
from pipeline.nets.policy import policy_for
from pipeline.project import layout
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.space import MatchingSpace
from tests.manual import python_blocks
from tests.offline import plants
from tests.projects import TINY
from tests.toy import ScriptedModel

QUICK = {key: x for key, x in TINY.items() if key != "task"}
CRANE = {"columns": {"observations": ["trolley", "swing"], "actions": "force"}}


def episodes_of(observations, actions):
    runs = zip(observations, actions, strict=True)
    return understudy.load_data([{"observations": o, "actions": a} for o, a in runs])


def steps_of(episodes, window, kind=Transitions):
    rows = with_past(episodes, np.flatnonzero(episodes.has_successor), window.steps)
    return gather(kind, episodes, rows, window), rows


def recorded(name, runs, expert=False):
    machine = MACHINES[name].as_shown() if expert else MACHINES[name]
    controller = machine.expert() if expert else machine.poor_controller(np.random.default_rng(0))
    rows = machine.run(controller, runs, 1)[0]
    return episodes_of(rows[..., :-1], rows[..., -1:])


def random_window(steps, inputs, angles, **more):
    turning = tuple(Angle(x, 5.0, 1.0) for x in sorted(angles))
    fit = ((0.1, -0.1),) * (4 + len(angles))
    return Window(3, 2, steps, tuple(sorted(inputs)), turning, earlier_action=fit, **more)


@given(st.integers(0, 3), st.sets(st.integers(0, 1)), st.sets(st.integers(0, 2)))
def test_training_and_running_build_the_same_states(steps, inputs, angles):
    """Of a second episode, so that nothing of the first may reach into its averages."""
    window = random_window(steps, inputs, angles, averages=(3, 30) if steps else ())
    draws = np.random.default_rng(0)
    episodes = episodes_of(4 * draws.normal(size=(2, 9, 3)), draws.normal(size=(2, 9, 2)))
    observations, actions = (
        torch.from_numpy(x[9:]) for x in (episodes.observations, episodes.actions)
    )
    states = [window.first(observations[0])]
    for action, observation in zip(actions, observations[1:], strict=False):
        states.append(window.after(states[-1], action, observation))
    stored, states = steps_of(episodes, window)[0].episodes()[1], torch.stack(states)
    torch.testing.assert_close(stored.observations, states[steps:-1], atol=1e-4, rtol=0)
    torch.testing.assert_close(stored.next_observations, states[steps + 1 :], atol=1e-4, rtol=0)
    torch.testing.assert_close(window.observations(states), window.wrapped(observations))
    assert Window.from_record(json.loads(json.dumps(window.record()))) == window


@pytest.mark.parametrize("first_action", [None, 3])
def test_the_export_keeps_its_window_and_its_limits(first_action, generator, tmp_path):
    window = random_window(2, [1], [0], max_change=() if first_action else (0.25, 0.5))
    task = Task("t", "", 3, (-1.0, 0.0), (1.0, 2.0), 9, first_action=first_action, window=window)
    (net := policy_for(task, [8], generator)).net.weights[-1].data *= 500
    (policy := TrainedPolicy(net)).export_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    state, commands = np.zeros((4, policy.memory), np.float32), []
    for rows in 3 * torch.randn(40, 4, 3, generator=generator).numpy():
        actions, state, _ = session.run(None, {"observations": rows, "state": state})
        turned = rows + np.array([5, 0, 0], np.float32)
        np.testing.assert_allclose(actions, policy.act(turned), atol=1e-3)
        commands.append(actions)
    if first_action:
        assert set(np.ravel(commands)) == {3, 4}
        return
    np.testing.assert_allclose(np.abs(np.diff(commands, axis=0)).max((0, 1)), [0.25, 0.5], 1e-6)
    assert np.min(commands, (0, 1)).tolist() == [-1, 0] and np.max(commands) == 2
    for _ in range(2):  # In mid-run, and as the first step.
        handed = policy.act(rows, last_action=[[1, 0]] * 4)
        assert (np.abs(handed - [1, 0]) <= [0.25, 0.5]).all()
        policy.reset()


def test_history_is_picked_only_where_it_helps(generator):
    def findings(name, *inputs):
        episodes = recorded(name, 16)
        steps = steps_of(episodes, window := Window(*episodes.widths, 8, inputs))[0]
        return identify(window, steps[:3000], steps[3000:], generator)

    crane, arm = findings("crane"), findings("arm", 2)
    assert crane.delay == MACHINES["crane"].delay <= crane.history <= 6
    assert (arm.history, arm.delay) == (0, 0) and arm.unexplained_actions > 0.2


def test_sensor_noise_is_imagined_as_noise_and_not_as_a_pull_to_the_mean(generator):
    draws = np.random.default_rng(0)
    pushes = draws.normal(size=(60, 100, 1))
    levels = 0.1 * (pushes.cumsum(1) - pushes) + draws.normal(size=(60, 1, 1))
    episodes = episodes_of(levels + 0.3 * draws.normal(size=levels.shape), pushes)

    def kept_share(window):
        """Of a level that nothing pushes, after 20 steps. The true system keeps all of it."""
        steps, rows = steps_of(episodes, window)
        statistics, config = compute_statistics(episodes, rows, window), EnsembleConfig(hidden=[2])
        (model := Ensemble.for_data(statistics, config, generator, window)).fit_linear_part(steps)
        model.net.weights[-1].data.zero_()
        model.measure_sensor_noise(steps)
        still = steps[:20].map(torch.zeros_like)
        still.observations[:, 0] = 2
        replay = Replay(model, still, torch.tensor([0]))
        return [float(replay.advance()[0, 0, 0]) / 2 for _ in range(20)][-1], model.sensor_noise

    (short, _), (long, noise) = (kept_share(Window(1, 1, steps)) for steps in (1, 12))
    assert short < 0.7 < 0.88 < long < 1.05 and 0.28 < noise < 0.36


def test_imagined_episodes_replay_the_inputs_and_keep_the_rate_limit(generator):
    window = Window(2, 1, 1, (1,), max_change=(0.1,))
    episodes = episodes_of(np.arange(40.0).reshape(1, 20, 2), np.zeros((1, 20, 1)))
    logs, task = steps_of(episodes, window)[0], Task("t", "", 2, (-1.0,), (1.0,), 99, window=window)
    model = ScriptedModel(lambda states, actions: states[:, :2] + actions)
    config = ImaginationConfig(episodes=1, expert_starts=0.0, horizon=10**6)
    env = ModelEnv(model, 1.0, task, logs, logs, config, generator)
    seen = torch.cat([env.step(torch.ones(1, 1)).next_observations[:, :2] for _ in range(3)])
    torch.testing.assert_close(seen, torch.tensor([[2.1, 5], [2.3, 7], [2.6, 9]]))


def test_resting_at_a_set_point_that_the_expert_never_showed_looks_like_the_expert(generator):
    window, logs = Window(3, 1, inputs=(2,)), recorded("arm", 8)
    expert = steps_of(recorded("arm", 3, expert=True), window, Demonstrations)[0]
    statistics = compute_statistics(logs, steps_of(logs, window)[1], window)
    config = RewardConfig(input="s", min_bandwidth=0.1)
    # At a target of 2: there, or at the furthest that the expert ever went.
    resting = replace(expert[:2], observations=torch.tensor([[2.0, 0, 2], [0.7, 0, 2]]))
    space = MatchingSpace(expert, statistics, config, generator, window)
    there, short = space.nearness(space.points(resting))
    assert expert.observations[:, 2].max() < 0.7 and there > 0.8 and short < 0.2


def test_columns_that_seem_to_wrap_or_to_be_set_name_their_keys():
    spin = (0.3 * np.arange(200) + np.pi) % (2 * np.pi) - np.pi
    frame = pd.DataFrame({"obs_heading": np.degrees(spin), "obs_goal": np.arange(200) // 70})
    episodes = understudy.load_data(frame.assign(obs_jolts=np.arange(200) ** 2 % 7))
    wraps, is_set = column_hints(episodes)
    assert wraps.startswith("heading seems") and "system.angles" in wraps
    assert is_set.startswith("goal changes") and "system.inputs" in is_set
    assert not list(column_hints(episodes, Window(3, 0, 0, (1,), (Angle(0, 360),))))


@pytest.fixture(scope="module")
def crane(tmp_path_factory):
    machine, folder = type(MACHINES["crane"])(), tmp_path_factory.mktemp("crane")
    machine.log_runs, machine.expert_runs = 12, 3
    machine.write(0, folder / "logs", folder / "expert")
    return {"logs": folder / "logs", "expert": folder / "expert"}


def test_a_folder_of_a_delayed_machines_runs_gives_a_policy_that_works(
    crane, tmp_path, monkeypatch
):
    limits = {"action_rate": 100, "healthy": [{"column": "trolley", "low": -9, "high": 9}]}
    sizes = plants.QUICK | {"optimize": {"iterations": 6, "imagination": {"episodes": 32}}}
    result = understudy.train(**crane, **sizes, data=CRANE, system=limits | {"angles": "swing"})
    result.policy.save(tmp_path / "policy.safetensors")
    policy = understudy.load_policy(tmp_path / "policy.safetensors")
    assert (policy.period, result.metrics["history"]["delay"]) == (0.04, 4)
    assert "delay of about 4 steps (0.16 s)" in repr(result)
    assert MACHINES["crane"].score(policy.act) > 0.9

    rows = np.array([[0.2, 0.1], [6, 0.1], [0.2, 2], [np.nan, 0]], np.float32)
    familiar = policy.familiarity(rows)
    assert familiar[0] > 0.5 > 0.1 > familiar[1:].max() and familiar[3] == 0
    policy.export_onnx(exported := tmp_path / "trials/optimised.onnx", familiarity=True)
    session = onnxruntime.InferenceSession(exported)
    feed = {"observations": rows, "state": np.zeros((4, policy.memory), np.float32)}
    np.testing.assert_allclose(session.run(["familiarity"], feed)[0], familiar, atol=1e-4)
    assert session.get_modelmeta().custom_metadata_map["period"] == "0.04"

    monkeypatch.chdir(tmp_path)
    exec(python_blocks("docs/tutorial/first-policy.md")[0], names := {})
    assert names["step"] == 249 and names["crane"].error(names["machine"]) < 0.2


def test_isolated_pairs_get_a_clear_message(crane):
    pairs = (
        pd.read_csv(crane["expert"] / "run_1.csv").iloc[::5, 1:].assign(episode=lambda x: x.index)
    )
    given = QUICK | {"logs": crane["logs"], "expert": pairs, "data": CRANE}
    with pytest.raises(understudy.UnderstudyError, match=r"isolated pairs. Record snippets of 6"):
        understudy.train(**given, system={"history": 2})
    result = understudy.train(**given)
    assert "isolated pairs" in repr(result) and result.verdict.level != "trusted"
    assert any("call for a longer history" in reason for reason in result.verdict.reasons)


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ({"inputs": "goal"}, r"system.inputs names goal, but .* are trolley \[m\], swing \[rad\]"),
        ({"angles": [2]}, "system.angles names column 2, but observations have 2"),
        ({"action_rate": [1, 2]}, "system.action_rate has 2 values, but actions have 1"),
    ],
)
def test_wrong_columns_are_named(system, message, crane):
    with pytest.raises(understudy.UnderstudyError, match=message):
        understudy.train(**crane, **QUICK, data=CRANE, system=system)


def test_mopo_and_a_simulator_take_a_window_too():
    main = {k: x for k, x in TINY.items() if k.startswith(("task", "thr", "collect", "base"))}
    small = {"model": {"hidden": [8], "steps": 4}, "branches": {"count": 20}, "updates": 4}
    system = {"history": 2, "inputs": 2, "angles": 0}
    result = understudy.train("mopo", **main, **small, system=system, evaluation={"episodes": 1})
    assert (result.policy.history, result.policy.observation_size) == (2, 3)
    assert result.metrics["return"]["policy"] < 0 < result.policy.familiarity([1, 0, 0])


def test_a_declared_limit_that_nothing_crossed_makes_no_system_that_can_fall(tmp_path):
    pushes = np.random.default_rng(0).uniform(-1, 1, (40, 50))
    positions = 0.1 * (pushes.cumsum(1) - pushes)
    logs = pd.DataFrame({"obs_x": positions.ravel(), "action": pushes.ravel()})
    logs["episode"] = logs.index // 50
    system = {"action_rate": 100, "healthy": [{"column": "x", "low": -9, "high": 9}]}
    given = {"logs": logs, "expert": logs[:100], "system": system, "data": {"period": 0.1}}
    assert understudy.train(**given, **QUICK, output=tmp_path).policy.history == 1
    assert "can_fall" not in read_record(tmp_path / layout.DATA_SUMMARY)["traits"]
