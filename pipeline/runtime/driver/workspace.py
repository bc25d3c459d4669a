"""The user's own project folder, which one run at a time may change."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ...project import layout
from ...project.console import say


@contextmanager
def workspace_lock() -> Iterator[None]:
    """Wait until no other run uses the project, since DVC would refuse a second one."""
    lock = FileLock(layout.local_folder("locks") / "workspace")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Another run is using this folder. Waiting for it...")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
