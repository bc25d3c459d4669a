"""How a command or a stage ends: with a message for a fault, and cleanly on a signal."""

import atexit
import errno
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from ... import runtime
from ...core.errors import UnderstudyError

_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def collect_garbage_rarely() -> None:
    """Importing torch, MLflow or DVC makes many lasting objects, which take seconds to scan."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def stop_with_dvc() -> None:
    """A stage that outlived a killed DVC would write over the outputs of the next run."""

    def watch() -> None:
        while os.getppid() == runtime.STARTED_BY:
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
    """Run `main` so that a user's fault ends in a message, and SIGTERM acts as Ctrl-C."""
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
