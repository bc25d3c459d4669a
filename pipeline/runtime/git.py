"""The little that Understudy asks of git. DVC experiments need a repository with a commit."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import UnderstudyError, blaming


def require_git() -> None:
    if not shutil.which("git"):
        raise UnderstudyError("DVC needs git, which is not installed")


def git(*arguments: str, given: bytes = b"", folder: Path = Path(), index: str = "") -> bytes:
    """Run git and return its output. `index` is a file to use instead of the repository's index."""
    variables = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
    if arguments[0].startswith("commit"):
        variables |= stand_in_identity(folder)
    result = subprocess.run(
        ["git", *arguments], cwd=folder, env=variables, input=given, capture_output=True
    )
    if result.returncode:
        raise UnderstudyError(f"git {arguments[0]} failed: {os.fsdecode(result.stderr).strip()}")
    return result.stdout


def git_output(*arguments: str, folder: Path = Path()) -> str:
    """Return what git prints, or an empty string if it fails."""
    try:
        return os.fsdecode(git(*arguments, folder=folder)).strip()
    except (UnderstudyError, FileNotFoundError):
        return ""


def baseline_commit() -> str:
    """Return the commit on which this run builds, or an empty string outside a repository."""
    return os.environ.get("DVC_EXP_BASELINE_REV") or git_output("rev-parse", "--verify", "HEAD")


def stand_in_identity(folder: Path = Path()) -> dict[str, str]:
    """Return environment variables for the parts of a git identity that the user has not set."""
    stand_ins = {"NAME": "Understudy", "EMAIL": "understudy@localhost"}
    return {
        variable: value
        for part, value in stand_ins.items()
        if not git_output("config", f"user.{part.lower()}", folder=folder)
        for variable in (f"GIT_AUTHOR_{part}", f"GIT_COMMITTER_{part}")
        if variable not in os.environ
    }


def ensure_repository(folder: Path, files: Sequence[Path]) -> None:
    """Make the folder a repository, and add the files. A history that is there gets no commit."""
    names = list(map(str, files))
    with blaming(folder):
        if not (folder / ".git").exists():
            git("init", "--quiet", folder=folder)
        git("add", "--", *names, folder=folder)
        if not git_output("rev-parse", "--verify", "HEAD", folder=folder):
            message = "Start an Understudy project"
            git("commit", "--quiet", "-m", message, "--", *names, folder=folder)
