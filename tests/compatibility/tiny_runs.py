"""Run every method at a tiny size, by the commands in the working directory's dvc.yaml files."""

import importlib
import runpy
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parents[2]
TINY = YAML(typ="safe").load(ROOT / "tests/tiny.yaml")
LEARNERS = {
    "online": ["vpg", "a2c", "ppo", "npg", "acktr", "sac"],
    "gail": ["ppo"],
    "observation": ["bco", "abco", "iupe"],
    "preferences": ["ppo"],
    "mbpo": ["sac"],
    "mopo": ["sac"],
    "seabo": ["iql"],
    "oprl": ["npg"],
    "planning": ["mppi", "polo", "aop", "vpg", "ppo"],
    "impala": ["vtrace"],
}


def find(reference):
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def stages():
    return {
        str(file): find("pipeline.runtime.driver.dvc_files:stage_bodies")(file)
        for file in [Path("dvc.yaml"), *Path().glob("stages/*/dvc.yaml")]
    }


def check_out(commit, folder):
    """Its files, with today's tests beside them."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "--", ":!tests"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    (folder / "tests").symlink_to(ROOT / "tests")
    return folder


def change(file, changes):
    overlay, yaml = find("pipeline.project.validation:overlay"), YAML(typ="safe")
    yaml.dump(overlay(yaml.load(file), changes), file)


def run_command(command, learner=""):
    _, _, module, *arguments = command.replace("${item}", learner).split()
    with mock.patch.object(sys, "argv", [module, *arguments]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* found in sys.modules")
        runpy.run_module(module, run_name="__main__", alter_sys=True)


def run_pipeline(file, learners=("",)):
    for learner in learners:
        for stage in stages()[file].values():
            run_command(stage["cmd"], learner)


def run_other_methods():
    for method, learners in LEARNERS.items():
        change(Path("stages", method, "params.yaml"), TINY[method] | {"learners": learners})
        run_pipeline(f"stages/{method}/dvc.yaml", learners)


if __name__ == "__main__":
    if sys.argv[1:] == ["--default"]:
        run_pipeline("dvc.yaml")
    else:
        change(Path("params.yaml"), TINY["main"])
        run_pipeline("dvc.yaml")
        run_other_methods()
