"""The installed wheel, and the project that it lays out, under the real DVC.

A run takes long, so the tests share one project, and go through its life in order. Only the first
run starts a process for DVC and for each stage.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import chdir

import pytest
from uv import find_uv_bin

from pipeline.envs.tasks import TASKS
from pipeline.runtime.locks import workspace_lock
from pipeline.runtime.sweeps.plan import plan
from tests.dvc_here import dvc
from tests.projects import (
    LEARNING,
    ROOT,
    SHORT_PENDULUM,
    WEIGHTS,
    command,
    digests,
    empty_store,
    environment,
    lighten,
    query,
    runs,
    set_params,
    understudy,
)

ALWAYS = {"validate", "report"}
RUN = (sys.executable, "-m", "pipeline.cli.launch")  # ./run, after its install
TRACKED = "collect", *LEARNING, "evaluate"


def executed(project, *arguments):
    return set(dvc(project, *arguments)[0]) - ALWAYS


def start(project):
    """With no git identity, and in a process group of its own."""
    nobody = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_SYSTEM": os.devnull,
        "HOME": str(project.parent),
    }
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(
        RUN,
        cwd=project,
        env=environment() | nobody,
        start_new_session=True,
        **streams,
    )


def finish(process):
    output = process.communicate()[0]
    assert process.returncode == 0 and "Traceback" not in output, output
    return output


def stop_when(pattern, project, stop):
    assert not any(project.glob(pattern)), "that stage has run already"
    process = start(project)
    while not any(project.glob(pattern)):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)
    os.killpg(process.pid, stop)
    # The pipe closes only when the stage has gone too.
    assert "Traceback" not in process.communicate(timeout=60)[0]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment with the wheel. It borrows the dependencies, so that no index is needed."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    command(ROOT, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
    (wheel,), (packages,) = folder.glob("*.whl"), folder.glob("lib/*/site-packages")
    alone = "--no-deps", "--no-index", "--no-cache"
    command(folder, find_uv_bin(), "pip", "install", "--python", "bin/python", *alone, wheel)
    assert [x.name for x in packages.iterdir() if x.suffix != ".dist-info"] == ["understudy"]
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


@pytest.fixture(scope="module")
def first_run(installed, tmp_path_factory):
    """Killed, interrupted, moved, and then finished after waiting for another run."""
    project = tmp_path_factory.mktemp("dvc") / "first place"
    command(project.parent, installed / "understudy", "init", project)
    assert command(project, "git", "status", "--short") == ""
    set_params(project, SHORT_PENDULUM)
    lighten(project)
    shutil.rmtree(project / ".git")  # as in a zip download
    for folder in ("docs", *(f"data/teachers/{x}" for x in TASKS.keys() - {"pendulum"})):
        shutil.rmtree(project / folder)  # DVC's experiments would spend time on these.
    stop_when(".resume/stages/ensemble-*/*.checkpoint", project, signal.SIGKILL)
    stop_when("data/models/checkpoints/*.safetensors", project, signal.SIGINT)
    project = project.rename(project.with_name("my project"))
    with chdir(project), workspace_lock():
        process = start(project)
        waiting = process.stdout.readline()
        assert process.poll() is None
    return project, waiting + finish(process)


@pytest.fixture
def project(first_run):
    return first_run[0]


def test_the_wheel_and_the_checkout_lay_out_the_same_project(installed, tmp_path):
    command(tmp_path, installed / "understudy", "init", "wheel")
    understudy(tmp_path, "init", "checkout")
    wheel, checkout = (
        command(tmp_path / x, "git", "ls-files", "--stage") for x in ("wheel", "checkout")
    )
    assert wheel == checkout and "stages/prepare.py" in wheel


def test_the_first_run_ends_with_the_table(first_run):
    project, output = first_run
    assert re.search(
        r"Score.* -?\d\.\d\d .*Cloning, both.*Verdict.*policy.safetensors.*understudy ui",
        output,
        re.S,
    )
    assert "Another run is using this folder" in output and "100%" in output
    assert not project.with_name("first place").exists()
    changed = command(project, "git", "status", "--short", "--untracked-files").splitlines()
    assert all(line.startswith("?? ") and line.endswith((".json", "dvc.lock")) for line in changed)


def test_kills_change_no_weight_and_leave_one_finished_run_per_stage(project, finished):
    assert digests(project, WEIGHTS) == digests(finished, WEIGHTS)
    assert sorted(runs(project, "understudy-stages")) == [(x, "FINISHED") for x in sorted(TRACKED)]
    assert len(runs(project, "understudy")) == 1 and not any(project.glob(".resume/stages/*"))


def test_the_installed_command_and_api_take_the_policy_away(installed, project):
    command(project, installed / "understudy", "export", "--allow-untrusted")
    assert (project / "policy.onnx").exists()
    step = "from understudy import load_policy; print(load_policy().act([1, 0, 0]).tolist())"
    (torque,) = json.loads(command(project, installed / "python", "-c", step))
    assert abs(torque) <= 2


def test_a_deleted_lock_file_and_edited_plotting_or_console_code_train_nothing(project):
    (project / "dvc.lock").unlink()
    for name in (
        "report/figures",
        "project/console",
        "evaluation/table",
        "runtime/tracking/runs",
    ):
        with (project / f"pipeline/{name}.py").open("a") as file:
            file.write("# edited\n")
    assert executed(project, "repro") == {"plot"}
    assert len(runs(project, "understudy")) == 1


def test_a_pushed_result_is_pulled_with_no_training(project, tmp_path):
    dvc(project, "remote", "add", "--default", "store", tmp_path / "remote")
    for arguments in (["add", "."], ["commit", "-m", "Result"]):
        command(project, "git", *arguments)
    dvc(project, "push")
    command(tmp_path, "git", "clone", project, clone := tmp_path / "clone")
    (clone / "mlflow.db").write_bytes(empty_store())
    dvc(clone, "pull")
    assert executed(clone, "repro") == set()
    assert digests(clone, WEIGHTS) == digests(project, WEIGHTS)
    metrics = """SELECT key, value FROM latest_metrics WHERE run_uuid IN
        (SELECT run_uuid FROM tags WHERE key = 'understudy.results')"""
    assert sorted(query(clone, metrics)) == sorted(query(project, metrics)) != []


def test_a_sweeps_experiment_runs_only_what_its_values_change_and_can_be_compared(
    project, monkeypatch
):
    """In a temporary copy, as in DVC's queue. test_sweeps.py has the queue itself."""
    stages, rows = runs(project, "understudy-stages"), runs(project, "understudy")
    monkeypatch.chdir(project)
    (planned,) = plan({"reward.penalty_weight": [0.000001], "evaluate.episodes": [3]})
    name = planned.name
    ran = executed(project, "exp", "run", "--temp", "-n", name, *planned.arguments())
    assert ran == {"optimize", "evaluate", "plot"}
    added = runs(project, "understudy-stages")[len(stages) :]
    assert added == [("optimize", "FINISHED"), ("evaluate", "FINISHED")]
    assert runs(project, "understudy") == [*rows, (name, "FINISHED")]
    assert (project / "runs" / name).is_dir()
    assert ("1e-06",) in query(
        project, "SELECT value FROM params WHERE key = 'reward.penalty_weight'"
    )
    assert re.search(r"score.milo +-?\d", dvc(project, "metrics", "diff", "HEAD", name)[1])
    plots = json.loads(command(project, "dvc", "plots", "diff", "HEAD", name, "--json"))["data"]
    assert set(plots["reports/curves/optimize.csv"][0]["revisions"]) == {"HEAD", name}


def test_a_workspace_experiment_with_every_stage_cached_is_still_one_row(project):
    rows = runs(project, "understudy")
    assert executed(project, "exp", "run", "-n", "same") == set()
    assert runs(project, "understudy") == [*rows, ("same", "FINISHED")]
    tags = dict(
        query(project, "SELECT key, value FROM tags JOIN runs USING (run_uuid) WHERE name = 'same'")
    )
    assert tags["mlflow.source.git.commit"] == command(project, "git", "rev-parse", "HEAD").strip()
    columns = "--drop", ".*", "--keep", "Experiment|score.milo$|seed"
    _, shown = dvc(project, "exp", "show", "--md", *columns)
    assert re.search(r"\[same\] +\| -?\d\.\d+ +\| 0 +\|\n", shown)


def test_a_wrong_param_stops_the_run_at_once(project):
    set_params(project, {"evaluate.episodes": "many"})
    ran, output = dvc(project, "repro", status=255)
    assert ran == ["validate"]
    assert "Error: params.yaml: evaluate.episodes: should be a valid integer" in output
