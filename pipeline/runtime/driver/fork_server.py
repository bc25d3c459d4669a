"""Import torch once for each run of DVC, and not once for each stage. This works only on Linux.

The first stage that needs torch imports it, and leaves a copy of itself waiting until DVC ends.
A later stage asks that copy to fork and run it, and then ends as the fork does.
The forks are in DVC's process group, so Ctrl-C reaches them directly.
While `optimize` keeps one core busy, the waiting copy gets the last stages ready on another.
"""

import atexit
import gc
import hashlib
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from ... import runtime

_STOPS = signal.SIGINT, signal.SIGTERM
# A user's own script may have to do something before torch is imported, so it starts as usual.
_NEED_TORCH = (
    *("collect", "prepare", "ensemble", "threshold", "warmstart"),
    *("baselines", "optimize", "evaluate", "run"),
)
_SCRIPTS = {f"stages.{name}": name in _NEED_TORCH for name in (*_NEED_TORCH, "plot", "report")}
# None may compute with torch as it is imported: a fork has none of the threads that would start.
_SHARED_MODULES = ".run", "h5py", "gymnasium", "tqdm"
_LATER_MODULES = (
    *("...report.figures", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
    *("..tracking.outbox", "mlflow.store.tracking.sqlalchemy_store", "mlflow.onnx"),
    *("...export.onnx_file", "torch.onnx", "..records.finishing"),
)


def _own_address() -> str:
    """Name a socket that only stages with the same Python, environment and streams share."""
    environment = {key: x for key, x in os.environ.items() if key not in ("DVC_STAGE", "SHLVL")}
    streams = [os.fstat(x.fileno())[1:3] for x in (sys.stdin, sys.stdout, sys.stderr) if x]
    identity = runtime.STARTED_BY, sys.executable, sorted(environment.items()), streams
    return f".dvc/tmp/stages-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]}"


def _hand_over(address: str) -> None:
    """Have the server run this stage, and exit with its status. Return if there is no server."""
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(address):
            return
        request = json.dumps([os.environ["DVC_STAGE"], sys.orig_argv[2:]])
        connection.sendall(f"{request}\n".encode())
        connection.recv(1)  # From here on, the fork answers the signals.
        received: list[int] = []
        for stop in _STOPS:
            signal.signal(stop, lambda number, _: received.append(number))
        status = connection.recv(1) or b"\1"
    # DVC ignores Ctrl-C during a stage, so one that came as the fork was ending would be lost.
    os._exit(status[0] or (128 + received[0] if received else 0))


def _wait_for(stage: int, connection: socket.socket, dvc: int) -> None:
    """Pass on the stage's exit status. If DVC ends first, return, so that the server ends too."""
    ready, _, _ = select.select([ended := os.pidfd_open(stage), connection.fileno(), dvc], [], [])
    os.close(ended)
    if connection.fileno() in ready:  # Its process was killed.
        os.kill(stage, signal.SIGKILL)
    elif ended not in ready:
        return
    status = os.waitstatus_to_exitcode(os.waitpid(stage, 0)[1])
    with suppress(OSError):
        connection.send(bytes([status if status >= 0 else 128 - status]))


def _get_ready_after(script: str) -> None:
    if script == "stages.optimize":
        with suppress(Exception):  # The stage that needs it meets the same fault, and reports it.
            for name in _LATER_MODULES:
                importlib.import_module(name, __package__)
            importlib.import_module("..tracking.store", __package__).create_store()
            gc.freeze()


def _serve(listener: socket.socket, dvc: int) -> socket.socket | None:
    """Fork for each request. A fork returns its connection; the server returns None after DVC."""
    (helper := Thread(target=_get_ready_after, args=[sys.orig_argv[2]], daemon=True)).start()
    while dvc not in select.select([listener.fileno(), dvc], [], [])[0]:
        connection, _ = listener.accept()
        with connection:
            if not (request := connection.makefile().readline()):
                continue
            name, arguments = json.loads(request)
            helper.join()  # A fork would inherit its locks.
            if not (stage := os.fork()):
                os.environ["DVC_STAGE"], sys.argv = name, arguments
                return connection.dup()
            (helper := Thread(target=_get_ready_after, args=arguments[:1], daemon=True)).start()
            _wait_for(stage, connection, dvc)
    return None


def _leave_server(address: str) -> None:
    for name in _SHARED_MODULES:
        importlib.import_module(name, __package__)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            dvc = os.pidfd_open(runtime.STARTED_BY)
            os.fchmod(listener.fileno(), 0o600)
            listener.bind(address)
        except OSError:  # The kernel is old, or the file system has no sockets.
            return
        listener.listen()
        gc.freeze()  # A collection would touch, and so copy, every page that the forks share.
        if os.fork():
            os.close(dvc)
            return
        handlers = {stop: signal.signal(stop, signal.SIG_IGN) for stop in _STOPS}
        if not (connection := _serve(listener, dvc)):
            Path(address).unlink(missing_ok=True)
            os._exit(0)
    runtime.STARTED_BY = os.getppid()
    for stop, handler in handlers.items():
        signal.signal(stop, handler)
    with connection:
        connection.send(b".")
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)  # Taking torch's modules apart would take longer than a short stage does.


def start_quickly() -> None:
    """Hand the stage to the server if there is one. Return only if this process must run it."""
    script = sys.orig_argv[2] if sys.orig_argv[1:2] == sys.argv[:1] == ["-m"] else None
    if script not in _SCRIPTS or "DVC_STAGE" not in os.environ or not hasattr(os, "pidfd_open"):
        return
    if "torch" in sys.modules:
        return
    _hand_over(address := _own_address())
    if _SCRIPTS[script]:
        _leave_server(address)
