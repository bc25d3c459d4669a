"""Temporary projects at tiny sizes."""

import hashlib
import importlib
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from functools import cache, partial
from pathlib import Path

import gymnasium
from mlflow import MlflowClient
from ruamel.yaml import YAML
from stages.online.settings import run_online_stage

from pipeline.cli.__main__ import app
from pipeline.envs.simulator import Simulator
from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.runtime.driver.dvc_files import stage_bodies
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.tracking.store_location import sqlite_uri
from tests.code_deps import ROOT

TINY = {
    "task": "pendulum",
    "threads": 1,
    "device": "cpu",
    "collect.offline_steps": 2000,
    "collect.expert_episodes": 2,
    "ensemble.hidden": [16],
    "ensemble.steps": 30,
    "warmstart.steps": 20,
    "optimize.iterations": 4,
    "optimize.checkpoint_every": 2,
    "optimize.imagination.episodes": 8,
    "optimize.imagination.steps": 10,
    "optimize.imagination.horizon": 40,
    "monitor.episodes": 2,
    "evaluate.episodes": 2,
    **{f"baselines.bc_{name}.steps": 20 for name in ("expert", "offline", "both")},
}
LEARNING = ("prepare", "ensemble", "threshold", "warmstart", "optimize", "baselines")
EVERY_STAGE = ("validate", "collect", *LEARNING, "evaluate", "plot", "report")
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Test"), ("EMAIL", "test@example.org"))
}
WEIGHTS = "data/models/**/*.safetensors"
_SOURCES = ("pipeline", "stages", "data/teachers")
_FILES = ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")


def set_params(project, changes):
    yaml = YAML()
    params = yaml.load(project / "params.yaml")
    for key, value in changes.items():
        *sections, name = key.split(".")
        section = params
        for part in sections:
            section = section[part]
        section[name] = value
    yaml.dump(params, project / "params.yaml")


@cache
def _empty_store():
    """MLflow takes seconds to make one. The projects of test_dvc.py make their own."""
    with tempfile.TemporaryDirectory() as folder:
        MlflowClient(sqlite_uri(file := Path(folder, "mlflow.db"))).search_experiments()
        return file.read_bytes()


def make_project(project, changes=None):
    for folder in _SOURCES:
        shutil.copytree(
            ROOT / folder, project / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    (project / ".dvc").mkdir()
    for file in _FILES:
        shutil.copy(ROOT / file, project / file)
    (project / "mlflow.db").write_bytes(_empty_store())
    set_params(project, TINY | (changes or {}))
    return project


def lighten(project, *kept):
    """Drop what DVC spends most of a tiny run on: other pipelines, and the library's deps.

    test_online_pipeline.py runs DVC on the whole files, and test_dvc_files.py checks the deps.
    """
    for file in [project / "dvc.yaml", *project.glob("stages/*/dvc.yaml")]:
        if file.parent == project or file.parent.name in kept:
            file.write_text(re.sub(r" +- pipeline/(?!.*figures).*\.py\n", "", file.read_text()))
        else:
            file.unlink()


def run_here(project, *names):
    """Run stages in this process, which is quicker than DVC and lets a test patch things."""
    with chdir(project):
        for name in names:
            main = importlib.import_module(f"stages.{name}").main
            run_stage(name, main) if name in STAGE_KEYS else run_command(main)


def understudy(folder, *arguments):
    with chdir(folder):
        run_command(lambda: app(list(arguments), standalone_mode=False))


def forbid_simulators(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a simulator was used")

    monkeypatch.setattr(gymnasium, "make", refuse)
    monkeypatch.setattr(Simulator, "__init__", refuse)


def environment():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def command(project, *arguments, check=True):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    result = subprocess.run(
        arguments, cwd=project, env=environment() | IDENTITY, text=True, **streams
    )
    assert (result.returncode == 0) == check, result.stdout
    return result.stdout


def digests(project, pattern):
    files = [path for path in sorted(project.glob(pattern)) if path.is_file()]
    assert files
    return {str(p.relative_to(project)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


def query(project, statement):
    with closing(sqlite3.connect(project / "mlflow.db")) as connection:
        return connection.execute(statement).fetchall()


def runs(project, experiment):
    """(name, status) of each MLflow run, oldest first."""
    return query(
        project,
        "SELECT r.name, status FROM runs r JOIN experiments e USING (experiment_id) "
        f"WHERE e.name = '{experiment}' AND r.lifecycle_stage = 'active' ORDER BY start_time",
    )


def run_online(project, learner, *names, family="online"):
    """`run_here`, for a pipeline that learns in the simulator. By default, all of its stages."""
    bodies = stage_bodies(ROOT / "stages" / family / "dvc.yaml")
    with chdir(project):
        for name in names or bodies:
            _, _, script, *arguments = bodies[name]["cmd"].replace("${item}", learner).split()
            main = importlib.import_module(script).main
            if name in ("validate", "plot", "report"):
                run_command(partial(main, *arguments))
            else:
                run_online_stage(name, main, learner, family)
