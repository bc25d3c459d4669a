"""`./run` from nothing, on a lock of empty wheels that only pip's settings lead to."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from pipeline.project.packages import read_lock, uv_settings
from tests.projects import ROOT

LOCK = "plain==1\nrobot-bags==1  # bags dev\ntried==1  # dev\nuv==1  # uv\n"
LAUNCH = "import plain; print('started'); import robot_bags"
OPTIONAL_IMPORT = "try: import tried\nexcept ImportError: pass"


def write_wheel(folder, name, code=""):
    with ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"{name}-1.dist-info/{file}", text)


def test_an_extra_is_installed_when_the_project_imports_it_and_not_when_a_library_tries(tmp_path):
    for name in ("run", "pipeline/project/packages.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "pipeline/cli").mkdir()
    (tmp_path / "pipeline/cli/launch.py").write_text(LAUNCH)
    (tmp_path / "requirements.lock").write_text(LOCK)
    for name, code in {"plain": OPTIONAL_IMPORT, "robot_bags": "", "tried": ""}.items():
        write_wheel(tmp_path, name, code)
    # A Python whose new environments borrow pip, which takes seconds to install.
    (python := tmp_path / "python").write_text(
        f'#!/bin/sh\n[ "$1" = -m ] && set -- "$@" --without-pip\nexec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    (borrowed := tmp_path / "site-packages").mkdir()
    (borrowed / "pip").symlink_to(pytest.importorskip("pip").__path__[0])
    settings = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHON": str(python),
        "PYTHONPATH": str(borrowed),
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(tmp_path),
        "UV_NO_CACHE": "1",
    }
    first, second = (
        subprocess.run(
            ["bash", "run"], cwd=tmp_path, env=settings, text=True, capture_output=True, check=True
        )
        for _ in range(2)
    )
    assert re.findall("packages of `(.*)`", first.stderr) == ["main", "bags"]
    assert (first.stdout, second.stdout, second.stderr) == ("started\n", "started\n", "")


def test_uv_gets_pips_settings_by_their_precedence_and_passwords_stay_out_of_options():
    listed = [
        ":env:.index-url='https://me:secret@example.org/simple'",
        "global.index-url='https://example.com/simple'",
        r"install.find-links='\n/a\n/b'",
        "global.no-index='false'",
    ]
    assert uv_settings("\n".join(listed)) == (
        ["--index-strategy=unsafe-best-match"],
        {"UV_INDEX_URL": "https://me:secret@example.org/simple", "UV_FIND_LINKS": "/a,/b"},
    )


def test_the_lock_has_every_dependency_in_its_part():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    parts = project["project"]["optional-dependencies"] | project["dependency-groups"]
    del parts["timm"], parts["metaworld"]
    locked = {pin.split("==")[0]: x for pin, x in read_lock(f"{ROOT}/requirements.lock").items()}
    for part, needs in (parts | {"main": project["project"]["dependencies"]}).items():
        for name in (re.match(r"[\w.-]+", x)[0].replace(".", "-") for x in needs):
            assert {part, "main"} & set(locked[name]), name
    assert locked["ray"] == ["ray", "dev"]
