"""What a stage says to the person who runs it. An edit here reruns no stage."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import TYPE_CHECKING, NoReturn, TypeVar
from weakref import WeakSet

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")
_QUIET_SECONDS = 3.0
RELAY_SECONDS = 3.8  # This is longer, so that a stage's own heartbeat comes first.
_CLEAR_LINE = "\r\033[K"


class _Screen:
    def __init__(self) -> None:
        self.written_at, self.shows_beat = time.monotonic(), False
        self.bars: WeakSet[tqdm[NoReturn]] = WeakSet()

    def before_writing(self) -> None:
        if self.shows_beat:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
        self.written_at, self.shows_beat = time.monotonic(), False

    def beat(self, text: str) -> None:
        """Show a sign of life. On a terminal, the next output overwrites it."""
        self.before_writing()
        if bars := [bar for bar in list(self.bars) if not bar.disable]:
            for bar in bars:
                bar.refresh()
        else:
            self.shows_beat = sys.stderr.isatty()
            line = f"{_CLEAR_LINE}{text}\r" if self.shows_beat else f"{text}\n"
            print(line, end="", file=sys.stderr, flush=True)


_screen = _Screen()


def say(text: str) -> None:
    from tqdm import tqdm  # It is imported late, since a run with nothing to do seldom needs it.

    _screen.before_writing()
    tqdm.write(text, file=sys.stderr)


def tell(result: str) -> None:
    """Print to the standard output, while a heartbeat may be showing."""
    _screen.before_writing()
    print(result, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def relay(output: bytes) -> None:
    """Show what another process wrote."""
    _screen.before_writing()
    sys.stderr.buffer.write(output)
    sys.stderr.buffer.flush()


@contextmanager
def heartbeat(label: str, seconds: float = _QUIET_SECONDS) -> Iterator[None]:
    """Show that the block is still at work whenever it has been silent for `seconds`."""
    started, ended = time.monotonic(), Event()

    def watch() -> None:
        while not ended.wait(max(started, _screen.written_at) + seconds - time.monotonic()):
            if time.monotonic() - _screen.written_at >= seconds:
                _screen.beat(f"{label}: still at work after {time.monotonic() - started:.0f} s")

    (thread := Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        if _screen.shows_beat:
            _screen.before_writing()


def progress_bar(label: str, total: int, unit: str, done: int = 0) -> "tqdm[NoReturn]":
    from tqdm import tqdm

    # In a log file every refresh is kept, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 10
    _screen.before_writing()
    bar = tqdm(
        desc=label, total=total, unit=unit, initial=done, mininterval=interval, dynamic_ncols=True
    )
    _screen.bars.add(bar)
    return bar


def with_progress(
    label: str, items: Iterable[T], total: int, unit: str, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    with progress_bar(label, total, unit) as bar:
        for item in items:
            bar.update(min(size(item), total - bar.n))
            yield item


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
