"""The wheel, installed apart from the checkout, and the project that it lays out."""

import json
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.code_deps import ROOT
from tests.projects import TINY, command, set_params, understudy


def test_an_installed_wheel_lays_out_a_project_that_runs(tmp_path, monkeypatch):
    # The dependencies are lent by the test's own environment, so that no index is needed.
    venv.create(environment := tmp_path / "env", symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    python, pip = environment / "bin/python", (sys.executable, "-m", "pip", "--quiet")
    command(tmp_path, *pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", ROOT)
    command(
        tmp_path,
        *pip,
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *tmp_path.glob("*.whl"),
    )
    assert [x.name for x in packages.iterdir() if x.suffix != ".dist-info"] == ["understudy"]
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))

    installed, project = environment / "bin/understudy", tmp_path / "my project"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no identity"))
    subprocess.run([installed, "init", project], check=True, cwd=tmp_path)
    assert command(project, "git", "status", "--short") == ""
    understudy(tmp_path, "init", "from the checkout")
    assert command(project, "git", "ls-files", "--stage") == command(
        tmp_path / "from the checkout", "git", "ls-files", "--stage"
    )

    set_params(project, TINY)
    assert "Cloning, both" in command(project, "dvc", "repro")
    command(project, installed, "export")
    assert (project / "policy.onnx").exists()
    step = "from understudy.api import load_policy; print(load_policy().act([1, 0, 0]).tolist())"
    (torque,) = json.loads(command(project, python, "-c", step))
    assert abs(torque) <= 2


@pytest.mark.parametrize("name", ["params.yaml", "stages", "data/teachers"])
def test_init_never_overwrites(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SystemExit, match=f"nothing was written.*{name}"):
        understudy(tmp_path, "init", ".")
    assert {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()} == {
        tmp_path / name: "mine"
    }


def test_init_leaves_other_files_and_an_existing_history_alone(tmp_path):
    (tmp_path / "logs.csv").write_text("mine")
    command(tmp_path, "git", "init")
    command(tmp_path, "git", "commit", "--allow-empty", "-m", "Mine")
    understudy(tmp_path, "init", ".")
    assert command(tmp_path, "git", "log", "--format=%s") == "Mine\n"
    status = command(tmp_path, "git", "status", "--short")
    assert "?? logs.csv" in status and "A  dvc.yaml" in status
