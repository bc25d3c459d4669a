"""What `./run` adds to a command."""

import os
import sys

import pytest

from pipeline.cli import launch
from pipeline.runtime.git import git_output
from tests.projects import commit


def test_dvc_status_is_asked_only_about_what_has_run(tmp_path, monkeypatch):
    used = {"dvc.yaml", "stages/gail/dvc.yaml", "data/my logs.csv.dvc"}
    for name in (*used, "stages/gail/dvc.lock", "stages/teachers/dvc.yaml", ".dvc/config"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    commit(tmp_path)
    monkeypatch.chdir(tmp_path)
    started = []
    monkeypatch.setattr(os, "execvp", lambda _, command: started.append(command[2:]))
    for name in ("collect_garbage_rarely", "_make_ready_for_dvc", "signal.signal", "shutil.which"):
        monkeypatch.setattr(f"pipeline.cli.launch.{name}", lambda *_: True)
    for arguments in ([], ["stages/teachers/dvc.yaml"]):
        monkeypatch.setattr(sys, "argv", ["run", "dvc", "status", *arguments])
        launch.main()
    assert list(map(set, started)) == [used, {"stages/teachers/dvc.yaml"}]


def test_fit_gets_a_git_history_in_a_download_that_has_none(tmp_path, monkeypatch):
    (tmp_path / "dvc.yaml").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", ["run", "understudy", "fit", "--help"])
    with pytest.raises(SystemExit, match="0"):
        launch.main()
    assert git_output("ls-tree", "--name-only", "HEAD") == "dvc.yaml"


def test_without_a_command_it_hands_the_untouched_project_to_dvc_repro(tmp_path, monkeypatch):
    (lock := tmp_path / "dvc.lock").write_text("schema: '2.0'\nstages:\n  valid")
    monkeypatch.chdir(tmp_path)
    started = []
    monkeypatch.setattr("pipeline.runtime.driver.quick_dvc.run_dvc", started.append)
    monkeypatch.setattr("subprocess.Popen", None)
    for name in ("collect_garbage_rarely", "_make_ready_for_dvc", "signal.signal"):
        monkeypatch.setattr(f"pipeline.cli.launch.{name}", lambda *_: True)
    monkeypatch.setattr(sys, "argv", ["run"])
    with pytest.raises(SystemExit):
        launch.main()
    assert started == [["repro"]] and lock.read_text().endswith("valid")
