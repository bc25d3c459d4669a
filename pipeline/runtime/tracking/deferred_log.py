"""A stage's MLflow run, put off while nobody watches: MLflow takes seconds to import.

A short stage that DVC runs leaves a record instead, which the next report or UI sends.
"""

import json
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.files import RECORD_VERSION, atomic_path
from ...project import layout
from ...project.digests import fingerprint
from .store_location import RUN_NOTE, shared_uri

if TYPE_CHECKING:
    from .runs import StageLog

Entry = tuple[Mapping[str, object], int, str, int]  # An entry is metrics, step, prefix and time.
_LIVE_AFTER_SECONDS = 120
_WATCHED_SECONDS = 10  # A stage counts as watched for this long after the UI's last mark.


def curve_entries(label: str, points: Sequence[tuple[int, Mapping[str, float]]]) -> list[Entry]:
    rows = ((dict(metrics), timestamp) for timestamp, metrics in points)
    return [(x, int(x.pop("step")), f"{label}/", timestamp) for x, timestamp in rows]


def waiting_records() -> list[Path]:
    return sorted(layout.local_folder("stage_runs").glob("*.json"), key=os.path.getmtime)


def mark_watched() -> None:
    """Make stages log live for the next few seconds."""
    (layout.local_folder() / "watched").touch()


def _is_watched() -> bool:
    mark = layout.local_folder() / "watched"
    return mark.exists() and time.time() - mark.stat().st_mtime < _WATCHED_SECONDS


def now_in_milliseconds() -> int:
    return int(time.time() * 1000)


class DeferredLog:
    """This buffers metrics, and logs live once the stage is watched, long, resumed or cut short."""

    def __init__(self, stage: str, params: Mapping[str, object], folder: Path | None):
        self._stage, self._params, self._folder, self._started = (
            stage,
            params,
            folder,
            now_in_milliseconds(),
        )
        self._entries: list[Entry] = []
        self._live: StageLog | None = None
        # Under DVC a report follows. On a shared server, others may be watching.
        self._may_wait = bool(folder and not (folder / RUN_NOTE).exists())
        self._may_wait &= "DVC_STAGE" in os.environ and not shared_uri()
        self._catch_up()

    def _catch_up(self) -> None:
        is_short = now_in_milliseconds() - self._started < 1000 * _LIVE_AFTER_SECONDS
        if not self._live and not (self._may_wait and is_short and not _is_watched()):
            from .runs import StageLog

            self._live = StageLog(self._stage, self._params, self._folder, self._started)
        if self._live:
            entries, self._entries = self._entries, []  # A stop may come during the write.
            self._live.log_entries(entries)

    def log(self, metrics: Mapping[str, object], step: int = 0, prefix: str = "") -> None:
        self._entries.append((metrics, step, prefix, now_in_milliseconds()))
        self._catch_up()

    def log_curve(self, label: str, points: Sequence[tuple[int, Mapping[str, float]]]) -> None:
        self._entries += curve_entries(label, points)
        self._catch_up()

    def finish(self, status: str) -> None:
        self._may_wait &= status == "FINISHED"
        self._catch_up()
        if self._live:
            self._live.finish(status)
        elif self._folder:
            record = {
                "version": RECORD_VERSION,
                "stage": self._stage,
                "params": self._params,
                "experiment": os.environ.get("DVC_EXP_NAME", ""),
                "key": self._folder.name,
                "times": [self._started, now_in_milliseconds()],
                "entries": self._entries,
            }
            # DVC runs a stage again if it was killed before it had noted the stage's end.
            name = fingerprint(record["key"], record["experiment"])
            path = layout.local_folder("stage_runs") / f"{name}.json"
            with atomic_path(path) as partial:
                partial.write_text(json.dumps(record))  # A metric may be NaN.
