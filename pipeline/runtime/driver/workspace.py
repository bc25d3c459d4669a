"""The user's own project folder, which one run at a time may change."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...core.files import copy_file
from ...methods.spec import Method
from ...project import layout
from ...project.console import say
from .. import FOR_WORKSPACE
from .dvc_files import outputs, stage_bodies


@contextmanager
def workspace_lock() -> Iterator[None]:
    """DVC would refuse a second run."""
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


def copy_to_workspace(method: Method, learner: str) -> None:
    """From the temporary copy of `understudy train`: its outputs, and DVC's record of them."""
    if FOR_WORKSPACE not in os.environ:
        return
    pipeline, main = method.outputs().pipeline, stage_bodies()
    upstream = (main[x] for x in ("validate", *method.upstream) if method.upstream)
    paths = (x for body in (*upstream, *stage_bodies(pipeline).values()) for x in outputs(body))
    for path in (
        *(Path(x.replace("${item}", learner)) for x in paths),
        pipeline.with_suffix(".lock"),
    ):
        shutil.rmtree(layout.workspace() / path, ignore_errors=True)  # Files are simply replaced.
        if path.is_dir():
            (layout.workspace() / path).mkdir(parents=True)
        for file in filter(Path.is_file, (path, *path.rglob("*"))):
            copy_file(file, layout.workspace() / file)
