"""Record what a commit stores: a tiny run on a table, and for a release a whole project too.

./run python -m tests.compatibility.record COMMIT [--release]
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

from tests.compatibility.tiny_runs import (
    TINY,
    change,
    check_out,
    find,
    run_command,
    run_other_methods,
    stages,
)

RELEASES = Path(__file__).resolve().parent / "releases"
VERSIONS = RELEASES.with_name("versions")  # Each of these commits first wrote a format's version.
_OF_ANY = (
    "table/data",
    "table/policy.onnx",
    "actions.json",
    "predictions.json",
    ".resume/stage_runs",
)
_OF_RELEASES = (
    *("data", "reports", "mlflow.db", "mlruns", "shipped", "more"),
    *("params.yaml", "dvc.lock", "stages/refine/params.yaml", "stages/refine/dvc.lock"),
)


def _write_remaining_formats(folder):
    """Those that no tiny run on Pendulum writes."""
    generator = torch.Generator().manual_seed(0)
    task = find("pipeline.core.task:Task")("", "", 48, (0.0,) * 3, (1.0,) * 3, 9, first_action=-1)
    trunk = {"encoder": "conv", "channels": [4], "features": 8, "memory": 4}
    policy_for = find("pipeline.nets.policy:policy_for")
    policy = policy_for(task, [8], generator, trunk=trunk | {"image_shape": [4, 4, 3]})
    policy.net.weights[-1].data *= 1000  # So that it does not always choose alike.
    policy.save(folder / "recurrent_pictures.safetensors")
    policy_for(replace(task, observation_size=3), [8], generator).save(
        folder / "discrete.safetensors"
    )
    find("pipeline.dynamics.termination:EndClassifier")(3, [8], generator).save(
        folder / "end_classifier.safetensors"
    )
    find("pipeline:load_policy")().export_onnx(folder / "policy.onnx")
    asked = find("pipeline.datasets.store:read_batch")(
        Path("data/preferences/ppo/preferences.h5"), find("pipeline.core.preferences:Preferences")
    )
    queries = find("pipeline.core.preferences:Queries")(*list(asked.columns().values())[:-1])
    find("pipeline.runtime.labelling.answers:Answers")(folder / "answers", queries).apply("left", 0)
    state = {"weights": torch.arange(6.0).view(2, 3).T, "step": 7}
    find("pipeline.runtime.driver.snapshots:write_snapshot")(folder / "stage.checkpoint", state)


def observations_for(policy):
    return np.sin(np.arange(8 * policy.observation_size)).reshape(2, 4, -1).astype("f") * (
        100 if policy.image_shape else 1
    )


def unchecked(path):
    """The policy with a guard that accepts any finite reading, such as `observations_for` gives."""
    net = find("pipeline.nets.stored_actors:read_actor")(path)
    net.config["guard"] = {"safe_action": [0.0] * net.config["action_size"]}
    return find("pipeline:TrainedPolicy")(net)


def actions_of(path):
    """Of two steps, so that a recurrent policy's memory counts."""
    policy = unchecked(path)
    return [policy.act(rows).tolist() for rows in observations_for(policy)]


def predictions_of(run):
    """The dynamics model of a run predicts a few of its held-out steps."""
    read_batch, kind = find("pipeline.datasets.store:read_batch"), "pipeline.core.types:Transitions"
    steps = read_batch(run / "data/prepared/holdout.h5", find(kind))[:4]
    model = find("pipeline.dynamics.ensemble:Ensemble").load(
        run / "data/models/ensemble.safetensors"
    )
    return model.predict(steps.observations, steps.actions)[0].tolist()


def _train_on_a_table(folder):
    """It has a history, an angle and a column far from zero, which later versions store."""
    draws, steps = np.random.default_rng(0), np.arange(240)
    force = draws.uniform(-1, 1, len(steps))
    logs = pd.DataFrame({"action": force, "episode": steps // 30, "time": steps / 10})
    logs = logs.assign(obs_place=5e4 + force.cumsum(), obs_turn=draws.uniform(-3, 3, len(steps)))
    sizes = {key: x for key, x in TINY["main"].items() if key != "task"}
    sizes["warmstart"] = {"steps": 20, "hidden": [8]}
    system = {"history": 1, "angles": {"obs_turn": 2 * np.pi}}
    if Path("pipeline/offline").exists():  # From version 5 on, a goal gives a tracking policy.
        sizes["goal"] = {"track": {"place": 5e4}}
    result = find("pipeline:train")(
        logs=logs, expert=logs[:60], system=system, output=folder, **sizes
    )
    result.policy.export_onnx(folder / "policy.onnx")


def _run_project():
    """The main pipeline and a round of trials run under DVC, as a user's do."""
    for file in [Path("params.yaml"), *Path().glob("stages/*/params.yaml")]:
        (copy := Path("shipped", file)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    change(Path("params.yaml"), TINY["main"])
    refine = "understudy refine --rounds 1 --episodes 1 refine.model_steps=2 refine.iterations=1"
    for words in ([], refine.split()):
        subprocess.run([sys.executable, "-m", "pipeline.cli.launch", *words], check=True)
    run_other_methods()
    _write_remaining_formats(Path("more"))
    for folder in Path("data/teachers").iterdir():
        if folder.name != "pendulum":
            shutil.rmtree(folder)


def _leave_stage_runs_waiting():
    change(Path("params.yaml"), TINY["main"])
    for name, stage in list(stages()["dvc.yaml"].items())[:4]:
        with mock.patch.dict(os.environ, DVC_STAGE=name):
            run_command(stage["cmd"])


def record_here(commit, is_release):
    _run_project() if is_release else _leave_stage_runs_waiting()
    _train_on_a_table(Path("table"))
    kept = _OF_ANY + _OF_RELEASES * is_release
    files = sorted(x for name in kept for x in Path(name).rglob("*.safetensors"))
    policies = [x for x in files if "policy" in find("pipeline.nets.weights:stored_kind")(x)]
    Path("actions.json").write_text(json.dumps({str(x): actions_of(x) for x in policies}))
    Path("predictions.json").write_text(json.dumps(predictions_of(Path("table"))))

    def without_pictures(entry):
        return (
            None if entry.name.endswith(".png") else entry.replace(uname="", gname="", deep=False)
        )

    (target := (RELEASES if is_release else VERSIONS) / commit).mkdir(parents=True, exist_ok=True)
    with tarfile.open(target / "project.tar.xz", "w:xz") as archive:
        for name in filter(Path.exists, map(Path, kept)):
            archive.add(name, filter=without_pictures)


if __name__ == "__main__":
    if sys.argv[1] == "--here":
        record_here(sys.argv[2], "--release" in sys.argv)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            project = check_out(sys.argv[1], Path(scratch, "project"))
            command = [sys.executable, "-m", __spec__.name, "--here", *sys.argv[1:]]
            subprocess.run(command, cwd=project, check=True)
