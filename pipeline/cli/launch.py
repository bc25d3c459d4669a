"""What `./run` does once the packages are installed."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from ..core.errors import UnderstudyError
from ..project import layout
from ..project.console import say, warn
from ..project.digests import tree_digests
from ..project.packages import install_extra_with
from ..runtime.driver.process import collect_garbage_rarely, run_command
from ..runtime.driver.workspace import workspace_lock
from ..runtime.git import ensure_repository, git_output, require_git, stand_in_identity
from .project_files import PROJECT_FILES

_CHECKOUT_FILES = (
    *("pipeline", "tests", "benchmarks", ".ci"),
    *("README.md", "pyproject.toml", "mkdocs.yml"),
)
_USE_DVC = {"sweep", "train", "refine", "trial"}
_WHOLE_LOCK = re.compile(r"(size|nfiles): \d+\n\Z")


def _make_ready_for_dvc() -> None:
    """DVC needs a repository with a commit and an identity; a zip download has neither."""
    require_git()
    os.environ.update(stand_in_identity())
    is_tracked = Path(".git").exists() or git_output("ls-files", "dvc.yaml")
    if not is_tracked or not git_output("rev-parse", "--verify", "HEAD"):
        say("This folder has no git history, which DVC needs. Starting one.")
        with FileLock(layout.local_folder("locks") / "git"):
            ensure_repository(
                Path(), [Path(x) for x in (*PROJECT_FILES, *_CHECKOUT_FILES) if Path(x).exists()]
            )


def _status(pipeline: Path) -> object:
    """None if DVC cannot tell."""
    result = subprocess.run(["dvc", "status", "--json", pipeline], capture_output=True)
    return None if result.returncode else json.loads(result.stdout)


def _used_dvc_files() -> list[str]:
    """DVC's status would also list every stage of the pipelines that never ran."""
    listed = git_output("ls-files", "-z", "-co", "--exclude-standard", "*dvc.yaml", "*.dvc")
    files = filter(Path.is_file, map(Path, listed.split("\0")))
    return [
        str(x)
        for x in files
        if x == layout.PIPELINE or x.suffix == ".dvc" or x.with_suffix(".lock").exists()
    ]


def _changes_workspace(command: list[str]) -> bool:
    is_apart = {"--temp", "--queue", "--run-all"} & set(command)
    return command[:2] == ["dvc", "repro"] or (
        command[:3] == ["dvc", "exp", "run"] and not is_apart
    )


def _repair_dvc_files() -> None:
    """DVC writes these in place, so a kill or a full disk can cut them short."""
    if (locks := Path(".dvc/tmp/rwlock")).exists() and not locks.stat().st_size:
        locks.unlink()
    for record in (*Path().glob("dvc.lock"), *Path().glob("stages/*/dvc.lock")):
        # Asking DVC takes seconds, so first see whether it ends as a whole one does.
        if "<<<<<<<" in (text := record.read_text()) or _WHOLE_LOCK.search(text[-100:]):
            continue
        if _status(record.with_suffix(".yaml")) is None:
            record.replace(aside := layout.local_folder() / f"{'-'.join(record.parts)}.cut")
            if _status(record.with_suffix(".yaml")) is None:
                aside.replace(record)  # The fault is another, which DVC will name.
            else:
                warn(f"{record} was cut short, and is set aside. The run cache restores its stages")


def _is_up_to_date() -> bool:
    """`dvc repro` would rewrite dvc.lock twice to find out, which takes longer than asking."""
    if not Path("dvc.lock").exists():
        return False
    # Side by side: the status still holds if `validate` changes nothing.
    before, quiet = tree_digests([str(layout.MAIN.settings)]), subprocess.DEVNULL
    command = [sys.executable, "-m", "stages.validate"]
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as validate:
        status = _status(layout.PIPELINE)
    unchanged = {name: ["always changed"] for name in ("validate", "report")}
    is_same = not validate.returncode and tree_digests([str(layout.MAIN.settings)]) == before
    return is_same and status == unchanged


def _run_in_workspace(command: list[str]) -> None:
    """In this process, so that the lock lasts exactly as long as DVC does."""
    with workspace_lock():
        _repair_dvc_files()
        is_done = not sys.argv[1:] and _is_up_to_date()
        if is_done:
            print("Every stage is up to date.", flush=True)
        sys.argv = ["stages.report"] if is_done else command
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        runpy.run_module(sys.argv[0], run_name="__main__")


def main() -> None:
    collect_garbage_rarely()
    command = sys.argv[1:] or ["dvc", "repro"]
    if command[0] == "dvc" or (command[0] == "understudy" and {*command[1:2]} & _USE_DVC):
        _make_ready_for_dvc()
    if command[:2] == ["dvc", "status"] and {*command[2:]} <= {"--json", "-q", "--quiet"}:
        command += _used_dvc_files()
    if _changes_workspace(command):
        _run_in_workspace(command)
        return
    # The project is never installed, so that each experiment runs its own copy of the code.
    if command[0] == "understudy":
        command = [sys.executable, "-m", "pipeline.cli", *command[1:]]
    install_extra_with("import-linter" if command[0] == "lint-imports" else command[0])
    if not shutil.which(command[0]):
        raise UnderstudyError(f"{command[0]}: no such command")
    # Python ignores these, and the next program would inherit that.
    for name in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(name, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    run_command(main)
