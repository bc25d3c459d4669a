"""A stage's MLflow run, put off while nobody watches, since MLflow takes seconds to import.

A short stage leaves a record instead, which the next report or UI sends. So does one that fails
or is stopped, or its message would have to wait for MLflow.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.files import RECORD_VERSION, atomic_path
from ...project import layout
from ...project.console import warn
from ...project.digests import fingerprint
from .store_location import RUN_NOTE, error_summary, outbox_lock, shared_uri

if TYPE_CHECKING:
    from .runs import Run

Entry = tuple[Mapping[str, object], int, str, int]  # An entry is metrics, step, prefix and time.
LIVE_AFTER_SECONDS = 120
_WATCHED_SECONDS = 10  # A stage counts as watched for this long after the UI's last mark.


def now_in_milliseconds() -> int:
    return int(time.time() * 1000)


def curve_entry(label: str, point: Mapping[str, float], timestamp: int) -> Entry:
    values = dict(point)
    return values, int(values.pop("step")), f"{label}/", timestamp


def waiting_records() -> list[Path]:
    return sorted(layout.local_folder("stage_runs").glob("*.json"), key=os.path.getmtime)


def mark_watched() -> None:
    """Make stages log live for the next few seconds."""
    (layout.local_folder() / "watched").touch()


def _is_watched() -> bool:
    """On a shared server, others may be watching."""
    mark = layout.local_folder() / "watched"
    is_marked = mark.exists() and time.time() - mark.stat().st_mtime < _WATCHED_SECONDS
    return is_marked or bool(shared_uri())


class StageLog:
    """This buffers metrics, and logs live once the stage is watched, is long or has a run already.

    A fault of the store gives one warning. The log then stays quiet, and tries again at the end.
    """

    def __init__(self, stage: str, params: Mapping[str, object], folder: Path):
        self._record: dict[str, Any] = {
            "stage": stage,
            "params": params,
            "experiment": os.environ.get("DVC_EXP_NAME", ""),
            "key": folder.name,
            "times": [now_in_milliseconds()],
            "entries": [],
        }
        self._note, self._live_at = folder / RUN_NOTE, time.monotonic() + LIVE_AFTER_SECONDS
        self._run: Run | None = None
        self._has_failed = False
        name = fingerprint(self._record["key"], self._record["experiment"])
        self._file = layout.local_folder("stage_runs") / f"{name}.json"
        if self._file.exists():  # This attempt takes the place of an earlier one.
            with outbox_lock():
                self._file.unlink(missing_ok=True)
        self._catch_up(at_once=self._note.exists())

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Stores and transports each raise kinds of their own.
            if not self._has_failed:
                warn(f"MLflow is not recording this stage, which goes on: {error_summary(error)}")
            self._has_failed = True

    def _catch_up(self, at_once: bool = False) -> None:
        is_due = at_once or time.monotonic() >= self._live_at or _is_watched()
        with self._tolerating_faults():
            if is_due and not self._run and not self._has_failed:
                from .runs import open_stage_run

                self._run = open_stage_run(self._record, self._note)
            if self._run:
                # A stop may come during the write, and must not leave these to be added twice.
                entries, self._record["entries"] = self._record["entries"], []
                self._run.add(entries)
                if not self._has_failed:
                    self._run.flush()

    def log(self, entries: Iterable[Entry]) -> None:
        self._record["entries"] += entries
        self._catch_up()

    def finish(self, status: str) -> None:
        self._catch_up()
        with self._tolerating_faults():
            if self._run:
                self._run.finish(status)
            elif not self._has_failed:
                self._record["times"].append(now_in_milliseconds())
                record = {"version": RECORD_VERSION, **self._record, "status": status}
                with atomic_path(self._file) as partial:
                    partial.write_text(json.dumps(record))  # `write_record` would refuse a NaN.
