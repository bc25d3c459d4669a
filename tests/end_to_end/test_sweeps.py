"""A sweep in DVC's real queue, on stages that learn nothing. test_dvc.py has the real stages."""

import re
import subprocess
import sys

import pytest

from pipeline.runtime.sweeps.dvc_queue import QueueStatus
from tests import stub_project as stub
from tests.dvc_here import dvc
from tests.projects import make_project, runs, understudy


def test_a_sweep_shares_stages_names_its_failure_and_then_does_only_what_is_missing(
    tmp_path, monkeypatch, capsys
):
    project, sweep = stub.stub_project(tmp_path), ("sweep", "--jobs", "1", "--seeds", "0")
    monkeypatch.setattr("pipeline.runtime.sweeps.plan.plan_one", stub.plan_one)
    failure = r"1 of 2 experiments failed:\n  episodes-5-seed-0-\w+: AssertionError: five"
    with pytest.raises(SystemExit, match=failure):
        understudy(project, *sweep, "-S", "evaluate.episodes=3,5")
    assert stub.stages_that_ran(project) == ["ensemble", "evaluate", "evaluate", "report"]
    ((name, status),) = runs(project, "understudy")
    assert re.fullmatch(r"episodes-3-seed-0-\w{8}", name) and status == "FINISHED"
    assert dvc(project, "exp", "list", "--name-only")[1].split() == [name]

    understudy(project, *sweep, "evaluate.episodes=3")
    assert "1 done already, 0 to run" in capsys.readouterr().err


def test_a_worker_that_is_too_busy_to_answer_is_not_taken_for_dead(tmp_path, monkeypatch):
    monkeypatch.chdir(stub.stub_project(tmp_path))
    silent = sys.executable, "-c", "import sys; sys.stdin.read()", "queue-worker"
    with subprocess.Popen(silent, stdin=subprocess.PIPE):
        assert QueueStatus().has_worker


def test_a_value_that_cannot_work_is_named_and_never_queued(tmp_path):
    message = "episodes-0-seed-0: params.yaml: evaluate.episodes: should be"
    with pytest.raises(SystemExit, match=f"(?s)2 of 2 experiments failed.*{message}"):
        understudy(make_project(tmp_path), "sweep", "evaluate.episodes=0,-1", "--seeds", "0")
