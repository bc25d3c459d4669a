"""A shell stands in for DVC, and each script only says where it runs."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from tests.projects import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="only Linux forks its stages")

SCRIPT = """
import json, os, sys, time
facts = [os.environ["DVC_STAGE"], sys.argv[1:], "torch" in sys.modules, os.getpid()]
print(json.dumps(facts), flush=True)
if "fail" in sys.argv:
    sys.exit(3)
if "late" in sys.argv:  # Ctrl-C reaches only the process that waits for this fork.
    time.sleep(0.2)
    os.kill(int(open("waiting").read()), 2)
if "hang" in sys.argv:
    from pipeline.runtime.driver.process import stop_with_dvc
    stop_with_dvc()
    open("hanging", "w").close()
    time.sleep(60)
"""
RUN = """
stage() { name=$1; shift; DVC_STAGE=$name "$PYTHON" -m "stages.$name" "$@"; }
stage plot before
stage collect
stage plot one "two words"
stage plot fail; echo $?
stage mine
OMP_NUM_THREADS=5 stage plot other_environment
stage plot redirected > file; cat file
DVC_STAGE=plot "$PYTHON" -m stages.plot late <&0 & echo $! > waiting; wait $!; echo $?
DVC_STAGE=plot "$PYTHON" -m stages.plot hang <&0 &
until [ -e hanging ]; do sleep 0.01; done
kill -KILL $!
wait $! || true
rm hanging
DVC_STAGE=plot "$PYTHON" -m stages.plot hang orphan <&0 &
until [ -e hanging ]; do sleep 0.01; done  # The shell then ends, as a DVC that is killed alone.
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forks")
    (folder / ".dvc/tmp").mkdir(parents=True)
    (folder / "stages").mkdir()
    (folder / "data/settings").mkdir(parents=True)
    (folder / "data/settings/collect.json").touch()
    shutil.copy(ROOT / "stages/__init__.py", folder / "stages")
    for name in ("collect", "plot", "mine"):
        (folder / f"stages/{name}.py").write_text(SCRIPT)
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHON": sys.executable}
    # It returns only when the server and the hanging forks have let go of the pipe.
    output = subprocess.check_output(["bash", "-c", RUN], cwd=folder, env=variables, timeout=50)
    return folder, [json.loads(line) for line in output.splitlines()]


def test_a_later_stage_finds_torch_imported_and_keeps_its_name_arguments_and_status(run):
    before, first, later, failed, status = run[1][:5]
    assert before[:3] == ["plot", ["before"], False] and first[:3] == ["collect", [], True]
    assert later[:3] == ["plot", ["one", "two words"], True]
    assert failed[2] and status == 3


def test_a_users_script_and_another_environment_or_stream_start_afresh(run):
    assert [x[2] for x in run[1][5:8]] == [False] * 3


def test_a_ctrl_c_that_its_fork_missed_still_fails_the_stage(run):
    assert run[1][8][1:3] == [["late"], True] and run[1][9] == 130


def test_a_fork_dies_with_its_stage_or_with_dvc_and_the_server_leaves_nothing(run):
    folder, lines = run
    assert [x[1:3] for x in lines[-2:]] == [[["hang"], True], [["hang", "orphan"], True]]
    deadline = time.monotonic() + 5
    while any((folder / ".dvc/tmp").iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
