"""Record a tiny project that a release has run.

./run python -m tests.compatibility.record COMMIT
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from tests.compatibility.tiny_runs import check_out, find, run_every_method

RELEASES = Path(__file__).resolve().parent / "releases"
_KEPT = ("data", "reports", "mlflow.db", "mlruns", "shipped", "more", "actions.json")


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


def actions_of(path):
    """Of two steps, so that a recurrent policy's memory counts."""
    policy = find("pipeline:load_policy")(path)
    return [policy.act(rows).tolist() for rows in observations_for(policy)]


def record_here(target):
    target.mkdir(parents=True, exist_ok=True)
    for file in [Path("params.yaml"), *Path().glob("stages/*/params.yaml")]:
        (copy := Path("shipped", file)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    run_every_method()
    _write_remaining_formats(Path("more"))
    for folder in Path("data/teachers").iterdir():
        if folder.name != "pendulum":
            shutil.rmtree(folder)
    for picture in [*Path().glob("mlruns/**/*.png"), *Path().glob("reports/**/*.png")]:
        picture.unlink()
    kind_of = find("pipeline.nets.weights:stored_kind")
    policies = [x for x in sorted(Path().rglob("*.safetensors")) if "policy" in kind_of(x)]
    Path("actions.json").write_text(json.dumps({str(x): actions_of(x) for x in policies}))
    with tarfile.open(target / "project.tar.xz", "w:xz") as archive:
        for name in _KEPT:
            archive.add(name, filter=lambda x: x.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    if sys.argv[1] == "--here":
        record_here(RELEASES / sys.argv[2])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            project = check_out(sys.argv[1], Path(scratch, "project"))
            command = [sys.executable, "-m", __spec__.name, "--here", sys.argv[1]]
            subprocess.run(command, cwd=project, check=True)
