"""What a stage says to the person who runs it, and how it ends."""

import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, NoReturn, TypeVar

from ..core.errors import UnderstudyError
from . import STARTED_BY

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def say(text: str) -> None:
    from tqdm import tqdm  # Not above: a run with nothing to do seldom needs it.

    tqdm.write(text, file=sys.stderr)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def progress_bar(label: str, total: int, unit: str, done: int = 0) -> "tqdm[NoReturn]":
    from tqdm import tqdm

    # In a log file every refresh is kept, so refresh rarely there.
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=label, total=total, unit=unit, initial=done, mininterval=interval, dynamic_ncols=True
    )


def with_progress(
    label: str, items: Iterable[T], total: int, unit: str, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    with progress_bar(label, total, unit) as bar:
        for item in items:
            bar.update(min(size(item), total - bar.n))
            yield item


def stop_with_dvc() -> None:
    """A stage that outlived a killed DVC would write over the outputs of the next run."""

    def watch() -> None:
        while os.getppid() == STARTED_BY:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if "DVC_STAGE" in os.environ:
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], object], *stops: int) -> Iterator[None]:
    """Only the main thread may set handlers; in any other, this does nothing."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    before = {stop: signal.signal(stop, handler) for stop in stops} if is_main_thread else {}
    try:
        yield
    finally:
        for stop, earlier in before.items():
            if earlier is not None:  # One that was set outside Python cannot be put back.
                signal.signal(stop, earlier)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect when the block has ended."""
    held: list[int] = []
    try:
        with _handling(lambda stop, _: held.append(stop), signal.SIGINT, signal.SIGTERM):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


def _describe(error: OSError) -> str:
    if error.errno not in _OUT_OF_SPACE:
        return str(error)
    return (
        f"{error.filename or 'a file'} cannot be written: the disk is full "
        f"({os.strerror(error.errno or 0)}). Free some space and run again; finished work is kept"
    )


def run_command(main: Callable[[], None]) -> None:
    """Faults that the user can mend end in one message, not a traceback. SIGTERM is like Ctrl-C."""
    with _handling(signal.default_int_handler, signal.SIGTERM):
        try:
            main()
        except UnderstudyError as error:
            sys.exit(f"Error: {error}")
        except BrokenPipeError:
            os._exit(141)  # The reader has gone, as after `| head`.
        except OSError as error:
            sys.exit(f"Error: {_describe(error)}")
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            sys.exit(130)
