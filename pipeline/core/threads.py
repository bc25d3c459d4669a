"""Torch's threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .spinning import SpinGuard

_guard = SpinGuard(1)


def _guard_threads(count: int) -> None:
    global _guard
    _guard.close()
    _guard = SpinGuard(count)


def set_threads(count: int) -> None:
    """Compute on `count` threads from now on, in a way that also suits a busy machine."""
    torch.set_num_threads(count)
    _guard_threads(count)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Like `set_threads`, but the caller's process is left as it was, whatever the block sets."""
    before, guarded = torch.get_num_threads(), _guard.threads
    set_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        _guard_threads(guarded)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run a block on one thread, since small tensors take longer to share out than to compute."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
