"""The Python API, in a folder that is no project."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline as understudy
from pipeline.project import layout
from tests.projects import SHORT_PENDULUM, SIZES, TINY, forbid_simulators, runs

QUICK = {key: x for key, x in TINY.items() if key != "task"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def frame_of(episodes, seed, steps=20):
    draws = np.random.default_rng(seed)
    frame = pd.DataFrame(draws.normal(size=(episodes * steps, 2)), columns=["obs_x", "obs_y"])
    return frame.assign(action=draws.uniform(-1, 1, len(frame)), episode=frame.index // steps)


def weights(result):
    """Its file, as a stage writes it."""
    policy = copy.copy(result.policy)
    policy.trail = policy.verdict = None
    policy.save(path := Path("../policy.safetensors"))
    return path.read_bytes()


def test_it_gives_the_stages_weights_and_metrics_and_leaves_nothing_behind(finished):
    threads = torch.get_num_threads()
    result = understudy.train(**SHORT_PENDULUM)
    assert weights(result) == (finished / layout.POLICY).read_bytes()
    assert result.metrics.items() >= json.loads((finished / layout.METRICS).read_text()).items()
    assert len(result.curves["optimize"]) == 4 and "Cloning, both" in repr(result)
    assert list(Path().iterdir()) == [] and torch.get_num_threads() == threads


def test_frames_arrays_and_files_train_alike_and_are_left_unchanged(tmp_path, monkeypatch):
    forbid_simulators(monkeypatch)
    logs, shown = frame_of(10, 0), frame_of(2, 1)[["obs_y", "obs_x", "action", "episode"]]
    shown["action"] *= 3  # Training reorders the columns.
    for name, frame in (("logs", logs), ("shown", shown)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    loaded = understudy.load_data(shown)
    before = copy.deepcopy((logs, loaded, shown))
    from_files = understudy.train(logs=tmp_path / "logs.csv", expert="../shown.csv", **QUICK)
    assert weights(understudy.train(logs=logs, expert=loaded, **QUICK)) == weights(from_files)
    assert logs.equals(before[0]) and np.array_equal(loaded.actions, before[1].actions)
    assert np.array_equal(loaded.observations, before[1].observations)
    reseeded = understudy.train(logs=logs, expert=shown, seed=1, **QUICK)
    assert weights(reseeded) != weights(from_files) and shown.equals(before[2])
    assert from_files.metrics["return"]["milo"] is None and "has not seen" in " ".join(
        from_files.warnings
    )


@settings(max_examples=12)
@given(st.lists(st.integers(2, 6), min_size=1, max_size=4), st.integers(0, 99))
def test_every_form_of_the_same_steps_loads_alike(lengths, seed):
    frames = [frame_of(1, seed + i, n).assign(episode=f"run {i}") for i, n in enumerate(lengths)]
    frame = pd.concat(frames)
    arrays = [
        {"obs": x[["obs_x", "obs_y"]].to_numpy(), "actions": x.action.to_numpy()} for x in frames
    ]
    ends = np.isin(np.arange(1, len(frame) + 1), np.cumsum(lengths))
    flat = {key: np.concatenate([x[key] for x in arrays]) for key in arrays[0]} | {"timeouts": ends}
    indexed = frame.rename_axis("step").set_index("episode", append=True).sort_index()
    for data in (frame, frames, arrays, flat, indexed, frame.convert_dtypes()):
        episodes = understudy.load_data(data)
        assert episodes.lengths.tolist() == lengths
        np.testing.assert_array_equal(episodes.observations, flat["obs"].astype("f"))
        np.testing.assert_array_equal(episodes.actions[:, 0], flat["actions"].astype("f"))


def test_columns_can_be_named():
    frame = frame_of(2, 0).rename(columns={"obs_x": "angle", "obs_y": 7, "action": "torque"})
    episodes = understudy.load_data(frame, columns={"observations": ["angle"], "actions": "torque"})
    assert (episodes.observation_parts, episodes.widths) == ({"angle": 1}, (1, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "gial"}, "gial: unknown method; did you mean gail"),
        ({"ensemble": {"stesp": 1}}, "^ensemble.stesp: unknown key; did you mean ensemble.steps"),
        ({"method": "sac", "logs": None, "expert": None}, "^task.*needs a simulator"),
        ({"method": "sac"}, "data.offline: online does not read it"),
        ({"expert": None}, "^milo needs `expert`"),
        ({"logs": "absent.csv"}, "^logs: absent.csv: No such file"),
        ({"logs": frame_of(2, 0).assign(obs_x="high")}, "^logs: .*'obs_x' is 'high'"),
        ({"logs": frame_of(2, 0).assign(obs_x=[1, "a"] * 20)}, "^logs: .*'obs_x' is 'a'"),
        ({"expert": frame_of(2, 0).assign(action=np.nan)}, "^expert: row 0, .*'action' is blank"),
        ({"logs": frame_of(2, 0)[:0]}, "^logs: .*no rows"),
        ({"logs": np.zeros((9, 3))}, "^logs: .*expected a list of episodes or a dict of arrays"),
        ({"output": ".."}, "output: .. is not empty"),
    ],
)
def test_what_cannot_work_is_named(arguments, message):
    with pytest.raises(understudy.UnderstudyError, match=message):
        understudy.train(**{"logs": frame_of(2, 0), "expert": frame_of(2, 1)} | arguments)


def test_with_an_output_folder_and_tracking_it_keeps_files_and_adds_a_row(finished):
    shutil.copy(finished / "mlflow.db", "mlflow.db")
    shown = {"task": "pendulum", "threads": 1, "output": "run", "track": True}
    result = understudy.train("sac", **shown, **SIZES["online"])
    assert weights(result) == Path("run/data/online/sac/policy.safetensors").read_bytes()
    assert Path("run/reports/online/sac/plots/train.png").exists()
    ((name, status),) = runs(Path(), "understudy")[1:]
    assert name.startswith("pendulum-sac-seed0") and status == "FINISHED"


def test_a_planner_says_that_it_has_no_policy():
    result = understudy.train("mppi", threads=1, **SIZES["planning"])
    assert result.metrics["env_steps"] == 8
    with pytest.raises(understudy.UnderstudyError, match="learns no policy"):
        result.policy.act([0])
