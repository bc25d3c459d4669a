"""Commits as bytes, for machines that share neither files nor a git server."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import UnderstudyError
from ..git import git

MAX_BYTES = 2**30


def _line(*arguments: str, folder: Path = Path()) -> str:
    return os.fsdecode(git(*arguments, folder=folder)).removesuffix("\n")


def _working_tree(new_files: Sequence[str]) -> str:
    """Write the working files as a git tree, through a copy of the index that spares the user's."""
    with TemporaryDirectory() as folder:
        # The copy keeps its date, which tells git which entries may be out of date.
        index = str(shutil.copy2(_line("rev-parse", "--git-path", "index"), Path(folder, "index")))
        git("add", "--update", index=index)
        git("update-index", "--add", "--", *new_files, index=index)
        return git("write-tree", index=index).decode().strip()


@dataclass(frozen=True)
class Checkout:
    """This is the last commit without its history, and the later edits to the files git knows."""

    head: str
    tree: str
    prefix: str  # This is the project's path within the repository.
    objects: bytes | Path  # This is a pack, or git's folder of objects on this machine.

    @staticmethod
    def of_workspace(new_files: Sequence[str] = ()) -> "Checkout":
        objects = Path(_line("rev-parse", "--git-path", "objects")).resolve()
        head, prefix = _line("rev-parse", "HEAD"), _line("rev-parse", "--show-prefix")
        return Checkout(head, _working_tree(new_files), prefix, objects)

    def packed(self) -> "Checkout":
        """Return a copy that holds its objects as bytes, to be sent to another machine."""
        objects = git("rev-list", "--objects", "--no-walk", self.head, self.tree)
        if len(pack := git("pack-objects", "--stdout", given=objects)) > MAX_BYTES:
            raise UnderstudyError(
                f"the files in git exceed the limit of {MAX_BYTES:,} bytes; `dvc add` large ones"
            )
        return replace(self, objects=pack)

    def unpack(self, folder: Path) -> Path:
        """Check the files out into a new repository in `folder`, and return the project's root."""
        git("init", "--quiet", folder=folder)
        if isinstance(self.objects, Path):
            (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(self.objects))
        else:
            git("index-pack", "--stdin", given=self.objects, folder=folder)
        (folder / ".git/shallow").write_text(f"{self.head}\n")
        git("update-ref", "HEAD", self.head, folder=folder)
        git("read-tree", "-u", "--reset", self.tree, folder=folder)
        return folder / self.prefix


def _reference(head: str, name: str) -> str:
    return f"refs/exps/{head[:2]}/{head[2:]}/{name}"


def commit_experiment(head: str, name: str, folder: Path) -> None:
    """Record in this repository what a pipeline has made of a checkout, as `dvc exp run` would."""
    git("add", "--ignore-removal", ".", ":(exclude,glob)**/__pycache__", folder=folder)
    tree = _line("write-tree", folder=folder)
    wanted = f"{tree}\n".encode()  # With --local, what the checkout has borrowed is left out.
    pack = git("pack-objects", "--revs", "--local", "--stdout", given=wanted, folder=folder)
    git("unpack-objects", "-q", given=pack)
    commit = _line("commit-tree", "--no-gpg-sign", "-p", head, "-m", name, tree)
    git("update-ref", _reference(head, name), commit)


@dataclass(frozen=True)
class ExperimentCommit:
    reference: str
    commit: str
    pack: bytes  # It holds the objects that the commit adds to its baseline.

    @staticmethod
    def of(head: str, name: str, folder: Path) -> "ExperimentCommit":
        reference = _reference(head, name)
        commit = _line("rev-parse", "--verify", reference, folder=folder)
        wanted = f"{commit}\n^{head}\n".encode()
        pack = git("pack-objects", "--revs", "--stdout", given=wanted, folder=folder)
        return ExperimentCommit(reference, commit, pack)

    def adopt(self) -> None:
        git("unpack-objects", "-q", given=self.pack)
        git("update-ref", self.reference, self.commit)
