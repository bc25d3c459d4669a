"""DVC for a person who watches: without its hints, and never outliving the command."""

import os
import pty
import signal
import subprocess
import sys
import termios
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from ...project.console import relay
from .dvc_queue import environment, tethered

_SECONDS_TO_STOP = 10
_QUICK_DVC = """
import sys
from pipeline.runtime.driver.quick_dvc import run_dvc
sys.exit(run_dvc(sys.argv[1:], is_copy=True))
"""


def _error_channel() -> tuple[int, int]:
    """Open a channel for DVC's stderr. It is a terminal if ours is, so that bars can redraw."""
    if not sys.stderr.isatty():
        return os.pipe()
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(sys.stderr))
    return ours, theirs


def _pass_on(channel: int) -> None:
    """Relay the output until DVC and its stages end, which a terminal reports as an error."""
    with open(channel, "rb", buffering=0) as stream, suppress(OSError):
        while chunk := stream.read(2**16):
            relay(chunk)


def run_in_foreground(arguments: Sequence[str], folder: Path, variables: Mapping[str, str]) -> int:
    """Run DVC and return its exit status. `folder` must be disposable, since DVC may be killed."""
    (watched, tether), (errors, theirs) = os.pipe(), _error_channel()
    process = subprocess.Popen(
        [sys.executable, "-c", tethered(_QUICK_DVC, watched), *arguments],
        cwd=folder,
        env=environment() | dict(variables),
        stderr=theirs,
        pass_fds=[watched],
        start_new_session=True,
    )
    os.close(watched)
    os.close(theirs)
    (reader := Thread(target=_pass_on, args=[errors], daemon=True)).start()
    try:
        return process.wait()
    except KeyboardInterrupt:
        # DVC ignores Ctrl-C until a stage has gone. A stage takes DVC's end as its sign to stop.
        process.kill()
        raise
    finally:
        try:
            reader.join(_SECONDS_TO_STOP)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            os.close(tether)
