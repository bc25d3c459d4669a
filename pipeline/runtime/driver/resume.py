"""The folders in which stages keep their progress, outside what DVC deletes before a run.

A folder is named after everything that decides the result. It outlives a finished stage until the
next one starts, because DVC records a stage only some time after its end.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from ...project import layout
from ..locks import lock, waiting_for

_FINISHED = "finished"
_KEPT_SECONDS = 30 * 24 * 3600


@contextmanager
def claimed_folder(key: str) -> Iterator[Path]:
    with waiting_for(key, "Another process is running this very stage."):
        (folder := layout.local_folder("stages") / key).mkdir(exist_ok=True)
        (folder / _FINISHED).unlink(missing_ok=True)
        yield folder
        (folder / _FINISHED).write_text(str(Path.cwd()))


def _is_spent(folder: Path) -> bool:
    if (mark := folder / _FINISHED).exists():
        place = Path(mark.read_text())
        return place == Path.cwd() or not place.exists()
    return time.time() - folder.stat().st_mtime > _KEPT_SECONDS


def remove_spent_folders() -> None:
    for folder in layout.local_folder("stages").iterdir():
        with suppress(Timeout, OSError), lock(folder.name).acquire(blocking=False):
            if _is_spent(folder):
                shutil.rmtree(folder)
