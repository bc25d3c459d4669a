"""Files that could pass for something else, and a policy's input by name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer

from pipeline import TrainedPolicy, UnderstudyError, load_data
from pipeline.core.task import Task
from pipeline.datasets.outliers import without_outliers
from pipeline.datasets.spaces import encode_and_fit, spaces_of
from pipeline.diagnosis.ranges import expert_beyond_logs
from pipeline.envs.config import SystemConfig
from pipeline.envs.tasks import named_task
from pipeline.nets.policy import policy_for
from tests import layouts
from tests.toy import pairs, warned

MADE = Path(__file__).with_name("made")  # Its README says by what.
BOX = spaces.Box(-9, 9, (2,))


@pytest.mark.parametrize(
    ("name", "layout", "lengths", "whole", "transitions"),
    [
        ("tianshou_ring.h5", "tianshou", [2, 3, 4], [0, 1, 1], 9),
        ("tianshou_vector.h5", "tianshou", [2, 3, 1, 3, 2], [0, 1, 0, 1, 0], 11),
        ("imitation", "imitation", [4, 3, 4], [1, 1, 1], 11),
        ("robomimic.hdf5", "robomimic", [4, 3, 4], [1, 1, 1], 8),
        ("lerobot_v2", "lerobot", [4, 3, 4], [1, 1, 1], 8),
    ],
)
def test_files_that_their_makers_wrote(name, layout, lengths, whole, transitions):
    """An observation is [episode, step], and its action is episode + step / 10."""
    episodes = load_data(MADE / name)
    found = episodes.layout, episodes.lengths.tolist(), episodes.whole.tolist()
    assert found == (layout, lengths, whole)
    rows, before = np.flatnonzero(episodes.has_successor), episodes.observations
    assert len(rows) == transitions
    np.testing.assert_array_equal(
        episodes.next_observations(rows) - before[rows], [[0, 1]] * len(rows)
    )
    np.testing.assert_allclose(episodes.actions[:, 0], before @ [1, 0.1], atol=1e-6)


def test_a_matlab_variable_that_holds_no_real_numbers_is_named_and_left_out():
    episodes = load_data(MADE / "complex.mat")
    assert episodes.observations[2].tolist() == [2, -2] and warned(episodes, "not used: z")


STEPS = {"obs": np.arange(12.0).reshape(6, 2), "action": np.ones((6, 1))}


def in_groups(*names, **more):
    return {f"{name}/{key}": x for name in names for key, x in (STEPS | more).items()}


@pytest.mark.parametrize(
    ("arrays", "layout", "warning"),
    [
        (STEPS | {"infos/qpos": [1], "infos/qvel": [1], "goal": [1]}, "d4rl", "goal, infos/*"),
        (STEPS | {"camera0/gain": [1]}, "d4rl", "not used: camera0/*"),
        (STEPS | {"step": 7}, "d4rl", "not used: step"),
        ({"obs_0": STEPS["obs"], "obs_1": STEPS["obs"]}, "d4rl", "obs_0, obs_1 are put side by"),
        (in_groups("run_1", "best"), "hdf5_episodes", "not used: best"),
        (in_groups("left_0", "right_0"), "hdf5_episodes", "for an episode: left_0, right_0"),
        (in_groups("data/run_1", done=[0, 0, 1, 0, 0, 1]), "hdf5_episodes", "middle of run_1"),
        (in_groups("traj_0", success=np.ones(6)), "hdf5_episodes", "not used: success"),
        (
            {"obs_B_T_Do": np.ones((2, 3, 2)), "len_B": [3, 2], "mask_B_T": np.ones((2, 3))},
            "gail",
            "not used: mask_B_T",
        ),
    ],
)
def test_what_is_left_out_or_merged_is_named(arrays, layout, warning, tmp_path):
    layouts.write_hdf5(path := tmp_path / "log.h5", arrays)
    episodes = load_data(path)
    assert episodes.layout == layout and warned(episodes, warning)


def test_an_index_of_episodes_is_not_neorls_and_single_steps_are_no_episodes(tmp_path):
    more = {"next_obs": STEPS["obs"] + 2, "index": [0, 0, 0, 1, 1, 1]}
    np.savez(path := tmp_path / "log.npz", **STEPS, **more)
    assert load_data(path).lengths.tolist() == [6] and warned(load_data(path), "not used: index")
    assert warned(load_data([{"obs": [1.0, 2.0], "action": [3.0]}] * 20), "single steps")


@pytest.mark.parametrize("name", ["pendulum", "MountainCarContinuous-v0"])
def test_a_column_beyond_the_tasks_own_bounds_is_named(name):
    task = named_task(name, SystemConfig(), {})
    rows = np.linspace(*task.observation_bounds, 20)
    for factor in (1, 57.3):
        rows[:, -1] *= factor
        fitted = encode_and_fit(load_data({"obs": rows, "action": np.zeros(20)}), task)
        named = [x.partition(" runs")[0] for x in fitted.warnings if "units" in x]
        assert named == [f"observation {rows.shape[1] - 1}"] * (factor > 1)


@pytest.mark.parametrize(("name", "stride"), [("step", 0.05), ("step", 50), ("t", 50)])
def test_missing_rows_are_no_transition_whatever_a_step_counts(name, stride):
    steps = np.array([0, 1, 2, 3, 5, 6, 7])
    episodes = load_data(pd.DataFrame({name: steps * stride, "obs": steps, "action": 0.5}))
    assert episodes.lengths.tolist() == [4, 3] and warned(episodes, "skips steps in 1 places")


def test_a_file_that_d3rlpy_2_itself_wrote():
    """An observation is [episode, step, 1]. The second of its three episodes terminated."""
    episodes = load_data(Path(__file__).with_name("d3rlpy_2.h5"))
    assert (episodes.widths, episodes.lengths.tolist()) == ((3, 1), [4, 5, 4])
    assert episodes.observations[8].tolist() == [1, 4, 1]
    assert np.flatnonzero(episodes.terminated).tolist() == [8]


def minari_set(folder, observations, space, data_format="hdf5", **more):
    flags = {"terminations": [False, False], "truncations": [False, True]}
    buffer = EpisodeBuffer(
        observations=observations,
        actions=np.ones((2, 2), np.float32),
        rewards=[1.0, 2.0],
        **flags,
        **more,
    )
    return layouts.minari_buffers(
        folder, [buffer], data_format, observation_space=space, action_space=BOX
    )


@pytest.mark.parametrize("shades", [[80, 80, 80], [0, 128, 255]])
def test_minaris_jpegs_are_pictures(shades, tmp_path):
    pictures = np.uint8(shades)[:, None, None, None] * np.ones((3, 32, 32, 3), np.uint8)
    camera, joints = spaces.Box(0, 255, (32, 32, 3), np.uint8), np.ones((3, 2), np.float32)
    alone = load_data(minari_set(tmp_path / "alone", pictures, camera))
    assert alone.image_shape == (32, 32, 3)
    np.testing.assert_allclose(alone.observations[:, 0], shades[:2], atol=2)
    both = {"camera": pictures, "joints": joints}, spaces.Dict(camera=camera, joints=BOX)
    episodes = load_data(minari_set(tmp_path / "both", *both))
    assert episodes.widths == (2, 2) and warned(episodes, "left out: camera")


def test_minari_in_arrow_needs_no_infos(tmp_path):
    states = np.arange(6, dtype=np.float32).reshape(3, 2)
    episodes = load_data(minari_set(tmp_path, states, BOX, "arrow", infos={"x": np.arange(3.0)}))
    assert episodes.observations.tolist() == [[0, 1], [2, 3]] and episodes.mean_return() == 3


def test_a_cache_beside_imitations_data_is_no_data(tmp_path):
    table = pa.table({"obs": [[[0.0], [1.0]]], "acts": [[[0.5]]]})
    for name in ("data-00000-of-00001.arrow", "cache-1f.arrow"):
        with pa.ipc.new_stream(tmp_path / name, table.schema) as writer:
            writer.write_table(table)
    listed = {"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}
    (tmp_path / "state.json").write_text(json.dumps(listed))
    assert load_data(tmp_path).lengths.tolist() == [1]


@pytest.mark.parametrize(
    ("name", "env_id"),
    [("hopper_medium-v2", "Hopper-v2"), ("Ant-v4", "Ant-v4"), ("plant_logs-v2", None)],
)
def test_a_files_name_says_its_task(name, env_id, tmp_path):
    layouts.d4rl(path := tmp_path / f"{name}.hdf5", layouts.random_episodes([3]))
    assert load_data(path).env_id == env_id


def test_a_log_probability_is_no_action_and_an_id_has_one_spelling(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "episode,obs,action_torque,action_log_prob\n0,1,2,3\n0.0,4,5,6\n"
    )
    episodes = load_data(path)
    assert (episodes.actions.tolist(), episodes.lengths.tolist()) == ([[2], [5]], [2])
    assert warned(episodes, "not used: action_log_prob")


@pytest.mark.parametrize("unit", ["_m/s", " m/s^2", "_rad/sec", " [km/h]"])
def test_a_slash_in_a_unit_starts_no_name(unit):
    frame = pd.DataFrame({f"obs_vy{unit}": [1, 2, 3], f"obs_vx{unit}": [4, 5, 6], "action": 0.5})
    found = load_data(frame)
    assert [name[:2] for name in found.observation_parts] == ["vy", "vx"]
    assert found.observations[0].tolist() == [1, 4]


def test_columns_in_other_units_are_named():
    logs = pd.DataFrame(
        np.random.default_rng(0).normal(size=(200, 3)), columns=["obs_x", "obs_speed", "action"]
    )
    shown = logs[:50] * [0.001, 7, 0.003]
    (finding,) = expert_beyond_logs(load_data(logs), load_data(shown))
    assert finding.text.startswith("`speed` runs") and "`action 0` runs" in finding.text
    assert "`x`" not in finding.text and not finding.stops
    assert not list(expert_beyond_logs(load_data(logs), load_data(logs[:50])))


def test_a_policy_takes_tables_and_dicts_by_name(generator):
    def policy_of(**parts):
        task = Task("t", "", 3, (-1.0,), (1.0,), 9, observation_parts=parts)
        return TrainedPolicy(policy_for(task, [4], generator))

    rows = np.float32([[1, 2, 3], [4, 5, 6]])
    for policy, names in (
        (policy_of(hip=1, knee=1, **{"toe [rad]": 1}), ["obs_hip", "Knee", "toe"]),
        (policy_of(), ["obs_0", "obs_2", "obs_10"]),
    ):
        table = pd.DataFrame(rows, columns=names).iloc[:, ::-1].assign(time=7.0)
        np.testing.assert_array_equal(policy.act(table), policy.act(rows))
        np.testing.assert_array_equal(policy.act(table.iloc[1]), policy.act(rows[1]))
    policy = policy_of(arm=2, grip=1)
    np.testing.assert_array_equal(
        policy.act({"grip": rows[:, 2], "arm": rows[:, :2]}), policy.act(rows)
    )
    with pytest.raises(UnderstudyError, match="'arm' must have 2 values"):
        policy.act({"arm": [1], "grip": [2, 3]})
    with pytest.raises(UnderstudyError, match="needs one column 'arm'"):
        policy.act(table)


@given(st.integers(0, 199), st.sampled_from([4321, -1e13]), st.sampled_from(["obs_x", "action"]))
def test_an_error_code_is_named_and_reaches_no_step(row, code, column):
    frame = pd.DataFrame({"obs_x": np.arange(200) / 100, "action": np.sin(np.arange(200.0))})
    frame["obs_impact"], frame["episode"] = 1.2 ** -np.arange(200.0), np.arange(200) // 50
    assert not without_outliers(load_data(frame)).warnings
    frame.loc[row, column] = code
    episodes = without_outliers(load_data(frame))
    assert warned(episodes, f"is {code:g} at step {row % 50} of episode {row // 50}")
    firsts = [x for x in range(200) if x % 50 < 49 and row not in (x, x + 1)]
    np.testing.assert_allclose(
        np.array(pairs(episodes))[:, ::2] * 100, np.c_[firsts, firsts] + [0, 1], atol=1e-3
    )


def test_only_the_choices_that_occur_are_commanded(generator):
    logs = load_data({"observations": np.ones((4, 1)), "actions": np.array([50, 20, 30, 50])})
    task = spaces_of(logs, logs, None)
    assert encode_and_fit(logs, task).actions.argmax(1).tolist() == [2, 0, 1, 2]
    assert warned(logs, "taken for 3 choices (20, 30, 50)")
    policy = TrainedPolicy(policy_for(Task.from_record(task.record()), [16], generator))
    commands = set(policy.act(np.linspace(-9, 9, 50)[:, None]))
    assert len(commands) > 1 and commands <= {20, 30, 50}


@pytest.mark.parametrize("wanted", [["a", "b"], ["joint_0", "a", "b"]])
def test_wrongly_named_columns_are_listed_beside_all_that_exist(wanted):
    frame = pd.DataFrame(np.eye(20), columns=[f"joint_{x}" for x in range(20)])
    with pytest.raises(UnderstudyError, match=r"names a, b, but the file has: joint_0, .*joint_19"):
        load_data(frame, columns={"observations": wanted})
