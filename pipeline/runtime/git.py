"""The little that Understudy asks of git. DVC experiments need a repository with a commit."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import UnderstudyError


def require_git() -> None:
    if not shutil.which("git"):
        raise UnderstudyError("DVC needs git, which is not installed")


def git_output(*arguments: str, folder: Path = Path()) -> str:
    """Empty if git has no answer."""
    result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    return "" if result.returncode else result.stdout.strip()


def stand_in_identity(folder: Path = Path()) -> dict[str, str]:
    """Environment variables for whatever part of a git identity the user has not set."""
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

    def git(*arguments: str) -> None:
        environment = os.environ | stand_in_identity(folder)
        result = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        if result.returncode:
            raise UnderstudyError(f"{folder}: git {arguments[0]} failed: {result.stderr.strip()}")

    if not (folder / ".git").exists():
        git("init", "--quiet")
    git("add", "--", *map(str, files))
    if not git_output("rev-parse", "--verify", "HEAD", folder=folder):
        git("commit", "--quiet", "--message", "Start an Understudy project", "--", *map(str, files))
