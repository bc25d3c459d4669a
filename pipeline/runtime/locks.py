"""Locks between the processes that work on one project."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from filelock import BaseFileLock, FileLock, Timeout

from ..project import layout
from ..project.console import say


def lock(name: str) -> BaseFileLock:
    return FileLock(layout.local_folder("locks") / name)


def is_held(name: str) -> bool:
    try:
        with lock(name).acquire(blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def waiting_for(name: str, cause: str) -> Iterator[None]:
    """Hold the lock, and tell the user the cause if that means a wait."""
    if is_held(name):
        say(f"{cause} Waiting for it...")
    with lock(name):
        yield


def workspace_lock() -> AbstractContextManager[None]:
    """Wait until no other run uses the project, since DVC would refuse a second one."""
    return waiting_for("workspace", "Another run is using this folder.")
