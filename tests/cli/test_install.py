"""`./run` from nothing, on empty wheels that only pip's settings lead to."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import pip
import pytest
from uv import find_uv_bin

from tests.projects import ROOT

PYPROJECT = """
[project]
name = "understudy"
version = "1"
dependencies = ["plain"]
optional-dependencies = {large = ["large"]}
"""
LAUNCH = "import sys, plain; from pipeline.core.extras import *; print(eval(sys.argv[1]))"


def write_wheel(folder, name, version):
    with ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"version = {version}")
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"{name}-{version}.dist-info/{file}", text)
        if name == "uv":
            (script := ZipInfo(f"uv-{version}.data/scripts/uv")).external_attr = 0o100755 << 16
            wheel.writestr(script, f'#!/bin/sh\nexec "{find_uv_bin()}" "$@"\n')


@pytest.fixture
def start(tmp_path):
    project = tmp_path / "my project"
    (project / "pipeline/cli").mkdir(parents=True)
    (project / "pipeline/core").mkdir()
    for name in ("run", "pipeline/core/extras.py", "pipeline/core/errors.py"):
        shutil.copy(ROOT / name, project / name)
    (project / "pipeline/cli/launch.py").write_text(LAUNCH)
    (project / "pyproject.toml").write_text(PYPROJECT)
    (project / "requirements.lock").write_text("large==1\nplain==1\nuv==1\n")
    for name in ("plain", "large", "uv"):
        for version in (1, 2):
            write_wheel(tmp_path, name, version)
    # This Python's new environments borrow pip, which takes seconds to install.
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\n[ "$1" = -m ] && set -- "$@" --without-pip\nexec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    (borrowed := tmp_path / "site-packages").mkdir()
    (borrowed / "pip").symlink_to(pip.__path__[0])
    settings = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHON": str(python),
        "PYTHONPATH": str(borrowed),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": f"{borrowed} {tmp_path}",
        "UV_NO_CACHE": "1",
    }
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return lambda *words: subprocess.Popen(
        ["bash", project / "run", *words], env=settings, **streams
    )


def test_the_locked_packages_are_installed_once_and_an_extra_when_a_command_needs_it(
    start, tmp_path
):
    both = [start("plain.version, find_spec('large')") for _ in range(2)]
    printed, said = zip(*(x.communicate() for x in both), strict=True)
    assert printed == ("(1, None)\n",) * 2 and "".join(said).count("Installing") == 1, said

    refused = start("--install", "absent")
    assert "the install failed" in refused.communicate()[1] and refused.returncode == 1
    assert start("import_extra('large', 'large', '').version").communicate()[0] == "1\n"
    assert start("plain.version").communicate() == ("1\n", "")

    (tmp_path / "my project/requirements.lock").write_text("large==2\nplain==2\nuv==1\n")
    assert start("plain.version, __import__('large').version").communicate()[0] == "(2, 2)\n"


@pytest.mark.parametrize("lock", ["requirements.lock", "requirements-metaworld.lock"])
def test_the_locks_pin_every_dependency_and_name_no_address(lock):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = [x for part in project["optional-dependencies"].values() for x in part]
    names = {re.match(r"[\w.-]+", x)[0].replace(".", "-") for x in needs + project["dependencies"]}
    text = (ROOT / lock).read_text()
    unlocked = names - {line.partition("==")[0] for line in text.splitlines()}
    assert unlocked == {"understudy", "timm", "metaworld"} - set(re.findall(r"\w+", lock))
    assert "/" not in text
