"""A person's answers to one round of queries. Each is on disk before the next is asked for."""

import hashlib
import threading
from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.files import read_record, write_record
from ...core.preferences import LABELS, Queries
from ...datasets.store import write_tensors


class Answers:
    """Its files are named after the queries, so a run that asks them again finds the answers."""

    def __init__(self, folder: Path, queries: Queries):
        content = b"".join(x.numpy().tobytes() for x in queries.columns().values())
        self.name, self.count = hashlib.sha256(content).hexdigest()[:16], len(queries)
        self._path, self._lock = folder / f"{self.name}.json", threading.Lock()
        self.given: list[str] = []
        self.is_handed_in = False
        if self._path.exists():
            self._read()
        else:
            write_tensors(self._path.with_suffix(".h5"), queries)

    def _read(self) -> None:
        record = read_record(self._path)
        given = record.get("answers")
        if not (
            isinstance(given, list)
            and len(given) <= self.count
            and all(x in list(LABELS) for x in given)
        ):
            raise UnderstudyError(
                f"{self._path}: answers: should be a list of at most {self.count} of "
                f"{', '.join(LABELS)}"
            )
        self.given = given
        self.is_handed_in = record.get("handed_in") is True and len(given) == self.count

    def apply(self, action: str, place: int) -> bool:
        """An answer, `undo` or `hand_in`. It is refused unless `place` answers are given so far."""
        with self._lock:
            is_full = place == self.count
            if self.is_handed_in or place != len(self.given):
                return False
            if action in LABELS and not is_full:
                given = [*self.given, action]
            elif action == "undo" and place:
                given = self.given[:-1]
            elif action == "hand_in" and is_full:
                given = self.given
            else:
                return False
            write_record(self._path, {"answers": given, "handed_in": action == "hand_in"})
            self.given, self.is_handed_in = given, action == "hand_in"
            return True
