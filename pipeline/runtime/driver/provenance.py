"""How long each stage took and with which libraries. DVC keeps it, so a cached stage has it too."""

import platform
import time
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ...core.files import atomic_path, read_record, write_record
from ...project import layout

_LIBRARIES = ("torch", "numpy", "gymnasium", "mujoco", "h5py", "dvc", "mlflow")


@cache
def library_versions() -> dict[str, str]:
    found = (x for name in _LIBRARIES for x in metadata.distributions(name=name))
    return {"python": platform.python_version(), **{x.name.lower(): x.version for x in found}}


class Stopwatch:
    """This times a stage, including the time up to its last checkpoint if it was resumed."""

    def __init__(self, folder: Path | None):
        self._path = folder / "seconds" if folder else None
        try:
            before = float(self._path.read_text()) if self._path else 0.0
        except (OSError, ValueError):
            before = 0.0
        self._started = time.monotonic() - before

    def save(self) -> None:
        if self._path:
            with atomic_path(self._path) as partial:
                partial.write_text(str(time.monotonic() - self._started))

    def write_record(self, stage: str, outputs: layout.Outputs = layout.MAIN) -> None:
        seconds = round(time.monotonic() - self._started, 2)
        write_record(
            outputs.timings / f"{stage}.json", {"seconds": seconds, "libraries": library_versions()}
        )


def read_timings(outputs: layout.Outputs = layout.MAIN) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the seconds of each stage, and all versions of each library that the stages used."""
    records = {path.stem: read_record(path) for path in sorted(outputs.timings.glob("*.json"))}
    seconds = {stage: record["seconds"] for stage, record in records.items()}
    used = [record["libraries"] for record in records.values()] or [library_versions()]
    versions = {name: ", ".join(sorted({x[name] for x in used if name in x})) for name in used[0]}
    return seconds | {"total": sum(seconds.values())}, versions
