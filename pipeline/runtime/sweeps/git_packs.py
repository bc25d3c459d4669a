"""Commits as bytes, for machines that share neither files nor a git server."""

import os
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import UnderstudyError
from ..git import git

MAX_BYTES = 2**30


def _line(*arguments: str, folder: Path = Path()) -> str:
    return os.fsdecode(git(*arguments, folder=folder)).removesuffix("\n")


@dataclass(frozen=True)
class Checkout:
    """The last commit without its history, and the edits since to the files that git knows."""

    head: str
    tree: str
    prefix: str  # of the project, within the repository
    pack: bytes

    @staticmethod
    def of_workspace() -> "Checkout":
        head = _line("rev-parse", "HEAD")
        tree = _line("rev-parse", f"{_line('stash', 'create') or head}^{{tree}}")
        objects = git("rev-list", "--objects", "--no-walk", head, tree)
        if len(pack := git("pack-objects", "--stdout", given=objects)) > MAX_BYTES:
            raise UnderstudyError(
                f"the files in git exceed the limit of {MAX_BYTES:,} bytes; `dvc add` large ones"
            )
        return Checkout(head, tree, _line("rev-parse", "--show-prefix"), pack)

    def unpack(self, folder: Path) -> Path:
        """Returns the project's root."""
        git("init", "--quiet", folder=folder)
        git("index-pack", "--stdin", given=self.pack, folder=folder)
        (folder / ".git/shallow").write_text(f"{self.head}\n")
        git("update-ref", "HEAD", self.head, folder=folder)
        git("read-tree", "-u", "--reset", self.tree, folder=folder)
        return folder / self.prefix


@dataclass(frozen=True)
class ExperimentCommit:
    reference: str
    commit: str
    pack: bytes  # what it adds to its baseline

    @staticmethod
    def of(head: str, name: str, folder: Path) -> "ExperimentCommit":
        reference = f"refs/exps/{head[:2]}/{head[2:]}/{name}"
        commit = _line("rev-parse", "--verify", reference, folder=folder)
        wanted = f"{commit}\n^{head}\n".encode()
        pack = git("pack-objects", "--revs", "--stdout", given=wanted, folder=folder)
        return ExperimentCommit(reference, commit, pack)

    def adopt(self) -> None:
        git("unpack-objects", "-q", given=self.pack)
        git("update-ref", self.reference, self.commit)
