"""The online pipeline's params, stages and data sets."""

import importlib
import json
import re
import shutil
import sys
from pathlib import Path

import h5py
import minari
import numpy as np
import pytest
import torch

from pipeline import train
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_record
from pipeline.envs.config import SystemConfig
from pipeline.envs.play import RandomPolicy
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import simulated_task
from pipeline.methods.registry import find_method
from pipeline.project import layout
from pipeline.project.validation import overlay, read_yaml
from pipeline.runtime.driver import stage as driver
from pipeline.runtime.params.resolver import resolve
from tests.dvc_here import dvc
from tests.projects import (
    LEARNING,
    ROOT,
    command,
    digests,
    lighten,
    make_project,
    query,
    run_here,
    run_online,
    runs,
    set_params,
    understudy,
)
from tests.runtime import test_resume

SHIPPED = read_yaml(ROOT / layout.params_of("online"))
TINY = {
    "steps": 1200,
    "envs": 2,
    "rollout_steps": 50,
    "policy": {"hidden": [8]},
    "evaluation": {"snapshots": 4, "snapshot_episodes": 2, "episodes": 2},
    "delivery": {"episodes": 2},
    "grades": {"steps": 400},
    "ppo": {"epochs": 1},
    "sac": {"warmup_steps": 200, "updates_per_step": 0.02, "critic_hidden": [8]},
}
SPOT = "tests.online_tasks:Spot"


def settings(task="pendulum", learner="ppo", system=None, **given):
    method, listed = find_method("online")[0], overlay(SHIPPED, {"learners": [learner], **given})
    files = {layout.PARAMS: {"task": task, "system": system or {}}, method.params_file: listed}
    return resolve(method, files)[learner]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"learners": []}, r"learners: is empty.*learners=\[ppo\]"),
        ({"learner": "td3"}, "learners.0: should be 'vpg', .* but is 'td3'"),
        ({"ppo": {"clipp": 1}}, "ppo.clipp: unknown key; did you mean ppo.clip"),
        ({"ppo": {"max_log_std": -4.0}}, "ppo.max_log_std: should be at least min_log_std"),
        ({"learner": "acktr", "policy": {"memory": 8}}, "acktr does not work with a GRU"),
        ({"learner": "sac", "task": "CartPole-v1"}, "sac does not work with the discrete"),
        ({"learner": "npg", "reconstruction": {"next": 1}}, "npg does not work with reconstruct"),
        ({"task": "CartPole-v1", "policy": {"gsde_steps": 4}}, "gSDE needs continuous actions"),
        ({"learner": "a2c", "a2c": {"critic": {"kind": "q"}}}, "a2c.critic.kind: q needs discrete"),
        ({"policy": {"encoder": "conv"}}, "policy.encoder: conv needs pictures"),
        ({"ppo": {"sequence_length": 7}}, r"sequence_length: should divide rollout_steps \(256"),
        ({"learner": "sac", "steps": 500}, "steps: should be above sac.warmup_steps"),
        ({"steps": 500}, "steps: should be above envs x rollout_steps"),
        ({"envs": 4096, "rollout_steps": 10**6}, "envs x rollout_steps: .* the limit"),
        ({"task": SPOT, "grades": {"steps": 5}}, "data sets hold no pictures"),
        ({"task": SPOT, "system": {"kwargs": {"shape": [3, 84, 84]}}}, "height, width, channels"),
        ({"task": None}, "^params.yaml: .* needs a simulator"),
        ({"system": {"action_low": 3}}, "^params.yaml: system.action_low"),
        ({"task": "MiniGrid-Doorkey-5x5-v0"}, "did you mean MiniGrid-DoorKey-5x5-v0"),
    ],
)
def test_what_cannot_run_is_refused_by_name(given, message):
    with pytest.raises(UnderstudyError, match=message) as refusal:
        settings(**given)
    assert "params.yaml: " in str(refusal.value)


@pytest.mark.parametrize(
    ("task", "module", "advice"),
    [
        ("dm_control/walker-walk-v0", "shimmy", r"pip install 'shimmy\[dm-control\]'"),
        ("MiniGrid-Empty-5x5-v0", "minigrid", "pip install minigrid"),
        ("Meta-World/reach-v3", "metaworld", "UNDERSTUDY_LOCK=metaworld"),
    ],
)
def test_a_missing_extra_gives_its_install_command(monkeypatch, task, module, advice):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("pipeline.core.extras.is_from_run", lambda: False)  # Or it would install.
    with pytest.raises(UnderstudyError, match=f"params.yaml: task: .*{advice}"):
        settings(task)


@pytest.mark.parametrize(
    ("name", "module", "size", "horizon"),
    [
        ("dm_control/walker-walk-v0", "shimmy", 24, 1000),
        ("MiniGrid-DoorKey-5x5-v0", "minigrid", 56 * 56 * 3, 250),
        ("Meta-World/reach-v3", "metaworld", 39, 500),
    ],
)
def test_an_extras_episodes_differ_and_resume(generator, name, module, size, horizon):
    if not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not in this environment")
    task = simulated_task(name, SystemConfig())
    assert (task.observation_size, task.horizon) == (size, horizon)
    task = simulated_task(name, SystemConfig(horizon=3))
    actions = RandomPolicy(task).act(torch.zeros(15, 1), generator)[0][:, None]
    with Simulator(task, 1, 0) as first, Simulator(task, 1, 0) as second:
        for action in actions[:4]:
            first.step(action)
        second.restore(first.capture())
        steps = [(first.step(action), second.step(action)) for action in actions[4:]]
    assert all(torch.equal(a.next_observations, b.next_observations) for a, b in steps)
    starts = [a.observations for a, _ in steps if a.episode_steps == 1]
    assert len(starts) == 3 and len(torch.cat(starts).unique(dim=0)) > 1


def test_training_depends_on_no_setting_of_later_stages_or_other_learners():
    changed = settings(grades={"steps": 7}, evaluation={"episodes": 3}, sac={"noise": 0.5})
    assert changed["train"] == settings()["train"] != settings(ppo={"clip": 0.1})["train"]
    assert changed["evaluate"] != settings()["evaluate"]


@pytest.fixture(scope="module")
def ppo_by_dvc(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("ppo"), {"task": "CartPole-v1"})
    (project / layout.params_of("online")).write_text(json.dumps(TINY | {"learners": []}))
    command(project, "git", "init")
    # Here DVC reads every method's pipeline, and would refuse two stages with one output.
    assert "online/dvc.yaml:train" not in dvc(project, "stage", "list", "--all")[1]
    (project / layout.params_of("online")).write_text(json.dumps(TINY | {"learners": ["ppo"]}))
    lighten(project, "online")
    assert "PPO on CartPole-v1" in dvc(project, "repro", "stages/online/dvc.yaml")[1]
    return project, "ppo"


@pytest.fixture(scope="module")
def sac_by_stages(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("sac"))
    (project / layout.params_of("online")).write_text(json.dumps(TINY | {"learners": ["sac"]}))
    run_online(project, "sac")
    return project, "sac"


@pytest.fixture(params=["sac_by_stages", "ppo_by_dvc"])
def trained(request):
    return request.getfixturevalue(request.param)


def test_the_row_has_the_results_and_a_model(trained, capsys):
    project, learner = trained
    run_online(project, learner, "report")
    ((name, status),) = runs(project, "understudy")
    assert f"-{learner}-seed0" in name and status == "FINISHED"
    metrics = dict(query(project, "SELECT key, value FROM latest_metrics"))
    assert metrics["env_steps"] == 1200
    assert {"return.random", "train/real_return", "seconds.train"} < set(metrics)
    assert list(project.glob("mlruns/understudy/*/artifacts/policy/model.onnx"))
    understudy(project, "compare")
    compared = capsys.readouterr().out.partition("Return in the simulator")[2]
    assert re.search(rf"^({learner.upper()}|{name}) +1 ", compared, re.M), compared


def test_the_replay_is_the_training_up_to_the_medium_snapshot(trained):
    project, learner = trained
    grades = read_record(project / layout.online(learner).data_sets / "grades.json")
    assert all(grades[x]["steps"] >= 400 for x in ("random", "medium", "expert"))
    replay, medium = grades["medium-replay"]["steps"], grades["medium"]["snapshot"]
    # Less the two environments' unfinished episodes, unless none had finished by then.
    assert medium - 400 < replay <= max(medium, 400)
    assert len(list(project.glob(f"data/online/{learner}/snapshots/*.safetensors"))) == 4


def test_python_trains_the_weights_that_the_stages_do(sac_by_stages, tmp_path):
    shared = {"task": "pendulum", "system": {"horizon": 50}, "threads": 1}
    train("sac", **shared, **TINY | {"grades": {"steps": 0}}, output=tmp_path / "run")
    policy = str(layout.online("sac").policy)
    assert digests(tmp_path / "run", policy) == digests(sac_by_stages[0], policy)


def test_the_sets_go_through_the_main_pipeline_by_path(trained, tmp_path):
    project, sets = shutil.copytree(trained[0], tmp_path / "p"), layout.online(trained[1]).data_sets
    paths = {"data.offline": f"{sets}/medium-replay.h5", "data.expert": f"{sets}/expert.h5"}
    set_params(project, paths | {"optimize.learner": "ppo", "optimize.iterations": 1})
    # Other tests learn from continuous actions, so SAC's sets are only read.
    run_here(project, "validate", "collect", *(LEARNING if trained[1] == "ppo" else ["prepare"]))
    found, grades = (read_record(project / x) for x in (layout.DATA_SUMMARY, sets / "grades.json"))
    assert found["offline"]["mean_return"] == pytest.approx(grades["medium-replay"]["return"])
    assert found["expert"]["mean_return"] == pytest.approx(grades["expert"]["return"])


def test_exports_hold_the_same_steps(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    folder = trained[0] / layout.online(trained[1]).data_sets
    sets = [str(folder / f"{grade}.h5") for grade in ("medium", "expert")]
    understudy(tmp_path, "export-data", *sets, "-o", "both.hdf5", "--minari", "me/both-v0")
    dataset, grades = minari.load_dataset("me/both-v0"), read_record(folder / "grades.json")
    assert dataset.total_episodes == grades["medium"]["episodes"] + grades["expert"]["episodes"]
    assert dataset.recover_environment().action_space.contains(dataset[0].actions[0])
    with h5py.File(tmp_path / "both.hdf5") as file:
        for key, values in {
            "actions": [x.actions for x in dataset],
            "next_observations": [x.observations[1:] for x in dataset],
            "rewards": [x.rewards for x in dataset],
            "terminals": [x.terminations for x in dataset],
            "timeouts": [x.truncations for x in dataset],
        }.items():
            np.testing.assert_array_equal(file[key], np.concatenate(values))
    for arguments, message in [
        ((sets[0], "--minari", "me/both-v0"), "exists already"),
        ((sets[0], "--minari", "../both"), "a Minari id looks like"),
        ((sets[0], "-o", sets[0]), "one of the inputs"),
        ((str(folder / "grades.json"), "-o", "x.h5"), "grades.json: cannot be read"),
    ]:
        with pytest.raises(SystemExit, match=message):
            understudy(tmp_path, "export-data", *arguments)


def test_a_resumed_run_ends_with_the_same_files(sac_by_stages, tmp_path, monkeypatch, capsys):
    project, learner = shutil.copytree(sac_by_stages[0], tmp_path / "p"), "sac"
    patterns = (f"data/online/{learner}/**/*", f"reports/online/{learner}/curves/*")
    expected = [digests(project, x) for x in patterns]
    monkeypatch.setattr(driver, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(test_resume, "run_here", lambda _, x: run_online(project, learner, x))
    test_resume.interrupt(project, "train", after=7)
    shutil.rmtree(project / "data/online" / learner)  # As DVC does before it runs a stage.
    run_online(project, learner, "train", "collect")
    assert "resuming from a checkpoint, after step 700" in capsys.readouterr().err
    assert [digests(project, x) for x in patterns] == expected


def test_dvc_runs_only_this_pipeline_and_restores_its_outputs(ppo_by_dvc):
    project, _ = ppo_by_dvc
    assert not Path(project, layout.SETTINGS).exists()
    expected = digests(project, "data/online/ppo/**/*")
    shutil.rmtree(project / "data/online/ppo")
    ran, _ = dvc(project, "repro", "stages/online/dvc.yaml:collect@ppo")
    assert ran == ["stages/online/dvc.yaml:validate"]
    assert digests(project, "data/online/ppo/**/*") == expected
