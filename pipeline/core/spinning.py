"""Stop OpenMP's waiting threads from spinning while other programs need the cores. Only on Linux.

A thread that spins on a shared core keeps the one that it waits for from running, which makes
training many times slower. A thread that sleeps is slow to wake, which matters on an idle machine.
No fixed setting suits both, and fewer threads would change the result. GNU OpenMP reads its
settings only once, but it all but stops spinning while it has more threads than there are cores
(see GOMP_SPINCOUNT in its manual). So a team of sleeping threads is kept while the cores are busy.
"""

import ctypes
import os
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread

_TIMES = Path("/proc/stat")
_SAMPLE_SECONDS = 0.25
# Other programs may take this share of a core. A busy one takes at least half.
_TOLERANCE = 0.3


def _seconds_left_by_others() -> float:
    """Add this process's CPU time to the idle time of the cores that it may use."""
    names = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = map(str.split, _TIMES.read_text().splitlines())
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in names)  # idle and iowait
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time()


def _free_cores(stop: Event) -> float:
    before, started = _seconds_left_by_others(), time.monotonic()
    stop.wait(_SAMPLE_SECONDS)
    return (_seconds_left_by_others() - before) / (time.monotonic() - started)


def _without_spinning(wait: Callable[[], object]) -> None:
    """Hold a team of sleeping threads during `wait`. A team lives as long as its own thread."""

    def hold_team() -> None:
        library, size = ctypes.CDLL(None), len(os.sched_getaffinity(0)) + 1
        library.GOMP_parallel(library.getpid, None, size, 0)  # Any harmless function will do.
        wait()

    (holder := Thread(target=hold_team, daemon=True)).start()
    holder.join()


class SpinGuard:
    """Until it is closed, torch's threads spin only while there is a free core for each."""

    def __init__(self, threads: int):
        self.threads, self._stop = threads, Event()
        self._watcher = Thread(target=self._watch, daemon=True)
        if threads > 1 and _TIMES.exists() and hasattr(ctypes.CDLL(None), "GOMP_parallel"):
            self._watcher.start()

    def _wait_until(self, is_busy: bool) -> bool:
        """Wait until the cores are busy, or free. Return False if the guard is closed first."""
        while not self._stop.is_set():
            if (_free_cores(self._stop) < self.threads - _TOLERANCE) == is_busy:
                break
        return not self._stop.is_set()

    def _watch(self) -> None:
        while self._wait_until(is_busy=True):
            _without_spinning(lambda: self._wait_until(is_busy=False))

    def close(self) -> None:
        self._stop.set()
        if self._watcher.is_alive():
            self._watcher.join()
