"""What `./run` does once the packages are installed."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from ..core.errors import UnderstudyError
from ..runtime import layout
from ..runtime.console import run_command, say, warn
from ..runtime.git import ensure_repository, git_output, require_git, stand_in_identity
from .project_files import PROJECT_FILES

_CHECKOUT_FILES = ("pipeline", "tests", "benchmarks", ".ci", "README.md", "pyproject.toml")
_WHOLE_LOCK = re.compile(r"(size|nfiles): \d+\n\Z")


def _make_ready_for_dvc() -> None:
    """DVC needs a repository with a commit and an identity; a zip download has neither."""
    require_git()
    os.environ.update(stand_in_identity())
    is_tracked = Path(".git").exists() or git_output("ls-files", "dvc.yaml")
    if not is_tracked or not git_output("rev-parse", "--verify", "HEAD"):
        say("This folder has no git history, which DVC needs. Starting one.")
        with (layout.local_folder("locks") / "git").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            ensure_repository(
                Path(), [Path(x) for x in (*PROJECT_FILES, *_CHECKOUT_FILES) if Path(x).exists()]
            )


def _changes_workspace(command: list[str]) -> bool:
    is_apart = {"--temp", "--queue", "--run-all"} & set(command)
    return command[:2] == ["dvc", "repro"] or (
        command[:3] == ["dvc", "exp", "run"] and not is_apart
    )


def _wait_for_workspace() -> None:
    """DVC would refuse a second run. The lock passes on to it, and ends with it."""
    lock = os.open(layout.local_folder("locks") / "workspace", os.O_CREAT | os.O_RDWR)
    os.set_inheritable(lock, True)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        say("Another run is using this folder. Waiting for it...")
        fcntl.flock(lock, fcntl.LOCK_EX)


def _mend_dvc_files() -> None:
    """DVC writes these in place, so a kill or a full disk can cut them short."""
    if (locks := Path(".dvc/tmp/rwlock")).exists() and not locks.stat().st_size:
        locks.unlink()
    for record in (*Path().glob("dvc.lock"), *Path().glob("stages/*/dvc.lock")):
        # Asking DVC takes seconds, so first see whether it ends as a whole one does.
        if "<<<<<<<" in (text := record.read_text()) or _WHOLE_LOCK.search(text[-100:]):
            continue
        complaint = subprocess.run(["dvc", "status"], capture_output=True, text=True).stderr
        if re.search(rf"(^|[^\w/])(\./)?{re.escape(str(record))}", complaint):
            record.replace(layout.local_folder() / f"{'-'.join(record.parts)}.cut")
            warn(
                f"{record} was cut short, and is set aside. The run cache restores finished stages"
            )


def _is_up_to_date() -> bool:
    """`dvc repro` would rewrite dvc.lock twice to find out, which takes longer than asking."""
    if not Path("dvc.lock").exists():
        return False
    validate = subprocess.run([sys.executable, "-m", "stages.validate"], capture_output=True)
    status = subprocess.run(["dvc", "status", "--json", "dvc.yaml"], capture_output=True)
    if validate.returncode or status.returncode:
        return False
    return bool(
        json.loads(status.stdout) == {x: ["always changed"] for x in ("validate", "report")}
    )


def main() -> None:
    command = sys.argv[1:] or ["dvc", "repro"]
    if command[0] == "dvc" or command[:2] == ["understudy", "sweep"]:
        _make_ready_for_dvc()
    if _changes_workspace(command):
        _wait_for_workspace()
        _mend_dvc_files()
    if not sys.argv[1:] and _is_up_to_date():
        print("Every stage is up to date.", flush=True)
        command = [sys.executable, "-m", "stages.report"]
    # The project is never installed, so that each experiment runs its own copy of the code.
    if command[0] == "understudy":
        command = [sys.executable, "-m", "pipeline.cli", *command[1:]]
    if not shutil.which(command[0]):
        raise UnderstudyError(f"{command[0]}: no such command")
    # Python ignores these, and the next program would inherit that.
    for name in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(name, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    run_command(main)
