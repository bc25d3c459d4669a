"""Work on several cores. Threads would not do: most of a Gymnasium step holds Python's lock."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
_jobs: Sequence[Callable[[], object]] = ()  # It is set only in a worker.


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(jobs: Sequence[Callable[[], object]]) -> None:
    global _jobs
    _jobs = jobs
    gc.freeze()  # A collection would touch, and so copy, every page that the fork shares.
    torch.set_num_threads(1)  # A fork inherits torch's thread pool without its threads.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _run_job(index: int) -> bytes:
    # The pool's own pickler would send tensors through shared memory, which containers limit.
    return pickle.dumps(_jobs[index]())


def can_fork() -> bool:
    """On macOS, a fork may crash in the system's libraries."""
    return sys.platform == "linux"


def in_processes(jobs: Sequence[Callable[[], T]], cores: int | None = None) -> list[T]:
    """The first job runs here, and each other one in a fork that ends if this process is killed."""
    if len(jobs) == 1 or cores == 1 or not can_fork():
        return [job() for job in jobs]
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(len(jobs) - 1, context, _start_worker, (jobs,)) as pool:
        others = pool.map(_run_job, range(1, len(jobs)))
        return [jobs[0](), *map(pickle.loads, others)]
