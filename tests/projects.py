"""Temporary projects at tiny sizes."""

import hashlib
import importlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from functools import cache, partial
from pathlib import Path

import gymnasium
from matplotlib.figure import Figure
from mlflow import MlflowClient

from pipeline.cli.__main__ import app
from pipeline.core.files import write_record
from pipeline.envs.simulator import Simulator
from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.methods.registry import find_method
from pipeline.project import layout
from pipeline.project.validation import flatten, read_yaml
from pipeline.runtime.driver.dvc_files import stage_bodies
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.params.resolver import configure, resolve
from pipeline.runtime.sweeps import single
from pipeline.runtime.tracking.runs import send_stage_runs
from pipeline.runtime.tracking.store_location import sqlite_uri

ROOT = Path(__file__).resolve().parents[1]
SIZES = read_yaml(ROOT / "tests/tiny.yaml")
TINY = flatten(SIZES["main"])
# Short episodes halve the time of a run. Two of them give the 100 expert pairs that are drawn.
SHORT_PENDULUM = TINY | {"system.horizon": 50}
LEARNING = ("prepare", "ensemble", "threshold", "warmstart", "baselines", "optimize")
EVERY_STAGE = ("validate", "collect", *LEARNING, "evaluate", "plot", "report")
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Test"), ("EMAIL", "test@example.org"))
}
WEIGHTS = "data/models/**/*.safetensors"
_FILES = ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")


def set_params(project, changes):
    single.set_params(project, {f"params.yaml:{key}": x for key, x in changes.items()})


@cache
def empty_store():
    """MLflow takes seconds to make one. The project of test_dvc.py makes its own."""
    with tempfile.TemporaryDirectory() as folder:
        MlflowClient(sqlite_uri(file := Path(folder, "mlflow.db"))).search_experiments()
        return file.read_bytes()


def make_project(project, changes=None):
    """It runs this checkout's `pipeline`, until `add_code` gives it a copy of its own."""
    for folder in ("stages", "data/teachers"):
        shutil.copytree(ROOT / folder, project / folder)
    (project / ".dvc").mkdir()
    for file in _FILES:
        shutil.copy(ROOT / file, project / file)
    (project / "mlflow.db").write_bytes(empty_store())
    changes = changes or {}
    set_params(project, (TINY if "task" in changes else SHORT_PENDULUM) | changes)
    return project


def add_code(project):
    shutil.copytree(ROOT / "pipeline", project / "pipeline")  # Its bytecode saves a second.
    return project


def set_constant(project, module, name, value):
    """As monkeypatch would, for the processes that run the project's own copy of the code."""
    file = project / f"{module.replace('.', '/')}.py"
    assert hasattr(importlib.import_module(module), name)
    file.write_text(f"{file.read_text()}\n{name} = {value!r}\n")


def lighten(project, *kept):
    """Drop the other pipelines, which every DVC command would spend time on parsing."""
    for file in project.glob("stages/*/dvc.yaml"):
        if file.parent.name not in kept:
            file.unlink()


def commit(project):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        command(project, "git", *arguments)


def configured(name, task, given):
    return configure(*find_method(name), task, given)


def settings_of(name, given, **params):
    """One learner's shares, from its method's params and those of params.yaml."""
    method, learner = find_method(name)
    files = {layout.PARAMS: params, method.params_file: {"learners": [learner], **given}}
    return resolve(method, files)[learner]


def run_here(project, *names):
    """Run stages in this process, which is quicker than DVC and lets a test patch things."""
    with chdir(project):
        for name in names:
            main = importlib.import_module(f"stages.{name}").main
            run_stage(name, main) if name in STAGE_KEYS else run_command(main)


def understudy(folder, *arguments):
    with chdir(folder):
        run_command(lambda: app(list(arguments), standalone_mode=False))


def leave_pictures_blank(monkeypatch):
    """Rendering the PNGs and drawing the page's charts take longer than the rest of a tiny run."""
    save = Figure.savefig

    def save_blank(figure, path, **options):
        return path.touch() if options.get("format") == "png" else save(figure, path, **options)

    def write_no_charts(outputs, *_):
        write_record(outputs.charts, {})

    monkeypatch.setattr(Figure, "savefig", save_blank)
    monkeypatch.setattr("pipeline.report.run_charts.write_charts", write_no_charts)


def forbid_simulators(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a simulator was used")

    monkeypatch.setattr(gymnasium, "make", refuse)
    monkeypatch.setattr(Simulator, "__init__", refuse)


def environment():
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}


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
        f"WHERE e.name = '{experiment}' AND r.lifecycle_stage = 'active' ORDER BY r.rowid",
    )


def stage_runs(project):
    """As `understudy ui` shows them, which first sends those that wait."""
    with chdir(project):
        send_stage_runs()
    return runs(project, "understudy-stages")


def run_online(project, learner, *names, family="online"):
    """`run_here`, for a pipeline in stages/. By default, all of its stages."""
    bodies = stage_bodies(ROOT / "stages" / family / "dvc.yaml")
    with chdir(project):
        for name in names or bodies:
            _, _, script, *arguments = bodies[name]["cmd"].replace("${item}", learner).split()
            run_command(partial(importlib.import_module(script).main, *arguments))
