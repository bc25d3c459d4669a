"""Replace our files in a project, and keep the user's.

Each file is copied before it is replaced, and the manifest is written last. So an upgrade that was
killed has lost nothing, and the same command finishes it.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.files import atomic_path
from ...project.validation import flatten, read_yaml
from ..git import git, git_output
from .manifest import IGNORE_FILES, MANIFEST, Manifest, digest
from .params_files import load, merged_lines, merged_params, with_keys_commented_out

COPIES = Path("before-upgrade")


def write_file(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
        if path.name == "run":
            partial.chmod(0o755)


def is_blocked(path: Path) -> bool:
    """Say whether a folder lies where this file goes, or a file where one of its folders goes."""
    return path.is_dir() or any(x.exists() and not x.is_dir() for x in path.parents)


def _remove(path: Path) -> None:
    path.unlink()
    for folder in path.parents[:-1]:
        if folder.is_symlink() or any(x.name != "__pycache__" for x in folder.iterdir()):
            break
        shutil.rmtree(folder)


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UnderstudyError(f"{path}: is not UTF-8 text. Save it as UTF-8") from None


def _new_defaults(before: str, after: str) -> Iterator[str]:
    values = flatten(load(after))
    for key, value in flatten(load(before)).items():
        if values.get(key, value) != value:
            yield f"{key} from {json.dumps(value)} to {json.dumps(values[key])}"


@dataclass
class Upgrade:
    """This upgrades the project in the working directory."""

    old: Manifest
    new: Manifest
    sources: Mapping[Path, Path]
    notes: list[str] = field(default_factory=list)  # The user should know these.
    faults: list[str] = field(default_factory=list)  # The user must mend these.
    changes: dict[Path, bytes | None] = field(default_factory=dict)  # None removes a file.
    edited: list[Path] = field(default_factory=list)  # These are copied before they are changed.

    @property
    def copies(self) -> Path:
        """Name the folder for the user's old files. A repeated upgrade gets the same one."""
        return COPIES / f"{self.old.release}-{digest(self.old.model_dump_json().encode())[:6]}"

    def plan(self) -> None:
        """Decide on every file, and refuse before anything has been written."""
        for name in sorted(self.old.digests | self.new.digests):
            if is_blocked(path := Path(name)):
                raise UnderstudyError(f"{path}: something of yours is in its way. Move that away")
            found = digest(path.read_bytes()) if path.exists() else None
            old, new = self.old.digests.get(name), self.new.digests.get(name)
            if found == new:
                continue
            if found and name in self.new.texts:
                self._plan_merge(path)
            elif found and old == new:
                self.notes.append(f"{path}: you edited it, and it stays, since ours is unchanged.")
            else:
                self.changes[path] = self.sources[path].read_bytes() if new else None
                if found and found != old:
                    cause = "you edited it" if old else "your own file had this name"
                    fate = "it is now the new release's" if new else "the new release has none"
                    self.notes.append(f"{path}: {cause}, and {fate}. Yours is in {self.copies}.")
            if path in self.changes and found not in (None, old):
                self.edited.append(path)

    def _plan_merge(self, path: Path) -> None:
        name, users = path.as_posix(), _read_text(path)
        old, new = self.old.texts.get(name, ""), self.new.texts[name]
        if old == new:
            return
        if name in IGNORE_FILES:
            lines = merged_lines(old.splitlines(), users.splitlines(), new.splitlines())
            merged = "".join(f"{line}\n" for line in lines)
            if users != old:
                self.notes.append(f"{path}: you edited it, and the lines that you added are kept.")
        else:
            read_yaml(path)
            merged = merged_params(old, users, new)
            if moved := "; ".join(_new_defaults(users, merged)):
                self.notes.append(f"{path}: defaults that you had not changed moved: {moved}.")
        if merged != users:
            self.changes[path] = merged.encode()

    def apply(self) -> None:
        for path in self.edited:
            self._keep_copy(path)
        self._save_notes()
        for path, content in self.changes.items():
            if content is None:
                _remove(path)
            else:
                write_file(path, content)
        self._check_params()
        self._add_to_git(*self.new.digests)
        self.new.write(Path())
        self._add_to_git(str(MANIFEST))

    def _keep_copy(self, path: Path) -> None:
        """Copy a file with the suffix .orig, so that git, DVC and Python do not act on the copy."""
        content = path.read_bytes()
        names = (self.copies / f"{path}.orig{number or ''}" for number in count())
        write_file(next(x for x in names if not x.exists() or x.read_bytes() == content), content)

    def _save_notes(self) -> None:
        """Save the notes, with those that an interrupted upgrade left on files that it replaced."""
        if (path := self.copies / "notes.txt").exists() and self.old != self.new:
            self.notes = list(dict.fromkeys([*path.read_text("utf-8").splitlines(), *self.notes]))
        if self.notes and self.old != self.new:
            write_file(path, "".join(f"{note}\n" for note in self.notes).encode())

    def _check_params(self) -> None:
        command = [sys.executable, "-m", "pipeline.runtime.upgrading.params_check"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2]
            self.faults.append(f"The params are unchecked, since the project's code fails: {cause}")
            return
        answer = json.loads(result.stdout.splitlines()[-1])
        self.faults += answer["faults"]
        for name, keys in answer["unknown"].items():
            if keys:
                listed = ", ".join(map(".".join, keys))
                self.notes.append(f"{name}: keys that no longer exist are commented out: {listed}.")
                self._save_notes()
                text = with_keys_commented_out(_read_text(Path(name)), keys)
                write_file(Path(name), text.encode())

    def _add_to_git(self, *names: str) -> None:
        """Add any untracked ones to git, since an experiment sees only the files that git knows."""
        untracked = git_output("ls-files", "-z", "--others", "--exclude-standard", "--", *names)
        if untracked:
            git(
                "add", "--pathspec-from-file=-", "--pathspec-file-nul", given=os.fsencode(untracked)
            )
