"""What `./run` does after the install. Every command pays for the imports at the top."""

import os
import runpy
import shutil
import signal
import sys
from pathlib import Path

from ..core.errors import UnderstudyError
from ..project import layout
from ..project.console import say
from ..runtime.driver.process import collect_garbage_rarely, run_command
from ..runtime.git import ensure_repository, git_output, require_git, stand_in_identity
from .project_files import PROJECT_FILES

_CLONE_FOLDERS = "pipeline", "tests", "benchmarks", ".ci"
_OUR_FILES = *PROJECT_FILES, *_CLONE_FOLDERS, "README.md", "CHANGELOG.md", "mkdocs.yml"
_USE_DVC = {"fit", "sweep", "train"}


def _make_ready_for_dvc() -> None:
    """Give DVC a repository with a commit and an identity, which a zip download lacks."""
    require_git()
    os.environ.update(stand_in_identity())
    is_tracked = Path(".git").exists() or git_output("ls-files", "dvc.yaml")
    if not is_tracked or not git_output("rev-parse", "--verify", "HEAD"):
        from ..runtime.locks import lock

        say("This folder has no git history, which DVC needs. Starting one.")
        with lock("git"):
            ensure_repository(Path(), [x for x in map(Path, _OUR_FILES) if x.exists()])


def _used_dvc_files() -> list[str]:
    """List the DVC files in use. `dvc status` would also list the pipelines that never ran."""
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


def _run_in_workspace(command: list[str]) -> None:
    """Run DVC in this process, so that the lock lasts exactly as long as DVC does."""
    from ..runtime.driver.quick_dvc import run_dvc
    from ..runtime.locks import workspace_lock

    with workspace_lock():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if not sys.argv[1:]:
            sys.exit(run_dvc(["repro"]))
        from ..runtime.driver.output_files import refuse_foreign_files

        # With the user's own flags, DVC may skip `validate`, or delete a folder before it.
        for pipeline in (x for x in _used_dvc_files() if x.endswith(".yaml")):
            refuse_foreign_files(Path(pipeline))
        sys.argv = command
        runpy.run_module("dvc", run_name="__main__")


def _become(command: list[str]) -> None:
    if not shutil.which(command[0]):
        raise UnderstudyError(f"{command[0]}: no such command")
    # Python ignores these, and the next program would inherit that.
    for name in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(name, signal.SIG_DFL)
    os.execvp(command[0], command)


def main() -> None:
    collect_garbage_rarely()
    command = sys.argv[1:] or ["dvc", "repro"]
    if command[0] == "dvc" or (command[0] == "understudy" and {*command[1:2]} & _USE_DVC):
        _make_ready_for_dvc()
    if command[:2] == ["dvc", "status"] and {*command[2:]} <= {"--json", "-q", "--quiet"}:
        command += _used_dvc_files()
    if _changes_workspace(command):
        _run_in_workspace(command)
    elif command[0] == "understudy":
        # The project is never installed, so that each experiment runs its own copy of the code.
        from .__main__ import app

        app(command[1:], prog_name="understudy")
    else:
        _become(command)


if __name__ == "__main__":
    run_command(main)
