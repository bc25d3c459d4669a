"""A person's answers to one round of queries. Each is on disk before the next is asked for."""

import hashlib
from pathlib import Path

from filelock import FileLock

from ...core.errors import UnderstudyError
from ...core.files import read_record, write_record
from ...core.preferences import LABELS, Queries
from ...datasets.store import read_batch, write_tensors


def _name(queries: Queries) -> str:
    content = b"".join(x.numpy().tobytes() for x in queries.columns().values())
    return hashlib.sha256(content).hexdigest()[:16]


def _read(path: Path, count: int) -> tuple[list[str], bool]:
    """Return the answers so far, and whether they are handed in."""
    record = read_record(path)
    given = record.get("answers")
    if not (
        isinstance(given, list) and len(given) <= count and all(x in list(LABELS) for x in given)
    ):
        raise UnderstudyError(
            f"{path}: answers: should be a list of at most {count} of {', '.join(LABELS)}"
        )
    return given, record.get("handed_in") is True and len(given) == count


def _from_another_budget(folder: Path, queries: Queries) -> tuple[list[str], bool]:
    """Take the most answers from a round that is the start of this one, or begins with it."""
    found: list[tuple[list[str], bool]] = [([], False)]
    for path in sorted(folder.glob("*.json"), key=lambda x: -x.stat().st_mtime):
        if not path.with_suffix(".h5").exists():
            continue
        other = read_batch(path.with_suffix(".h5"), Queries)
        shared = min(len(other), len(queries))
        if _name(other[:shared]) == _name(queries[:shared]):
            given, is_handed_in = _read(path, len(other))
            found.append((given[:shared], is_handed_in and shared == len(queries)))
    return max(found, key=lambda x: (len(x[0]), x[1]))


class Answers:
    """Answers are stored under a digest of the queries, so a run that repeats them finds them."""

    def __init__(self, folder: Path, queries: Queries):
        self.name, self.count = _name(queries), len(queries)
        # The page of a run that was left behind may still be open beside this one.
        self._path, self._lock = folder / f"{self.name}.json", FileLock(folder / ".lock")
        with self._lock:
            stored = _read(self._path, self.count) if self._path.exists() else ([], False)
            self.given, self.is_handed_in = stored
            if not self.given:
                write_tensors(self._path.with_suffix(".h5"), queries)
                self._write(*_from_another_budget(folder, queries))

    def _write(self, given: list[str], is_handed_in: bool) -> None:
        write_record(self._path, {"answers": given, "handed_in": is_handed_in})
        self.given, self.is_handed_in = given, is_handed_in

    def apply(self, action: str, place: int) -> bool:
        """Take an answer, `undo` or `hand_in`, if `place` answers are given so far.

        If another run has changed the answers, this one takes those over and refuses the action.
        """
        with self._lock:
            shown = self.given
            self.given, self.is_handed_in = _read(self._path, self.count)
            is_full = place == self.count
            if self.is_handed_in or self.given != shown or place != len(shown):
                return False
            if action in LABELS and not is_full:
                given = [*self.given, action]
            elif action == "undo" and place:
                given = self.given[:-1]
            elif action == "hand_in" and is_full:
                given = self.given
            else:
                return False
            self._write(given, action == "hand_in")
            return True
