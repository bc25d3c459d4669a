"""Import torch once for each run of DVC, and not once for each stage. This works only on Linux.

A server imports the libraries and waits until DVC ends. Each stage asks it to fork and run the
stage's script, and then ends as the fork does. The forks are in DVC's process group, so Ctrl-C
reaches them directly. While a stage works, the server imports what later ones need on another core.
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
from queue import Queue
from threading import Thread

from ... import runtime
from ...project import layout
from .process import collect_garbage_rarely

_STOPS = signal.SIGINT, signal.SIGTERM
_SET_FOR_EACH_STAGE = "DVC_ROOT", "DVC_STAGE", "OLDPWD", "PWD", "SHLVL", "_"
# No import may compute with torch, since a fork has none of the threads that would start.
_FOR_PLOT_AND_REPORT = (
    *("...methods.drawing", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
    *("..tracking.outbox", "mlflow.store.tracking.sqlalchemy_store", "mlflow.onnx"),
    *("...export.onnx_file", "torch.onnx", "..records.finishing"),
)


def _address(dvc: int) -> str:
    """Name a socket that only stages with the same DVC, Python, environment and streams share."""
    environment = {key: x for key, x in os.environ.items() if key not in _SET_FOR_EACH_STAGE}
    streams = [os.fstat(x.fileno())[1:3] for x in (sys.stdin, sys.stdout, sys.stderr) if x]
    identity = dvc, sys.executable, sorted(environment.items()), streams
    return f".dvc/tmp/stages-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]}"


def start_server(dvc: int | None = None) -> None:
    """Start a server for the DVC with this process id, which by default is this process."""
    if not hasattr(os, "pidfd_open"):
        return
    dvc = dvc or os.getpid()
    # An error means that there is a server, an old kernel, or a file system without sockets.
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        (address := Path(_address(dvc))).parent.mkdir(exist_ok=True)
        os.fchmod(listener.fileno(), 0o600)
        handles = listener.fileno(), os.pidfd_open(dvc)
        listener.bind(str(address))
        listener.listen()
        for handle in handles:
            os.set_inheritable(handle, True)
        command = [sys.executable, "-m", __name__, *map(str, handles)]
        os.posix_spawn(sys.executable, command, os.environ, setsigmask=_STOPS)
        os.close(handles[1])


def hand_over() -> None:
    """Have the server run this stage, and exit with its status. Return if no server takes it."""
    is_starting = sys.orig_argv[1:2] == sys.argv[:1] == ["-m"] and "torch" not in sys.modules
    if not is_starting or "DVC_STAGE" not in os.environ:
        return
    script = sys.orig_argv[2].removeprefix("stages.")
    if script not in ("plot", "report"):  # These may be all that runs, so they start no server.
        # A user's own script may have to do something before torch is imported.
        if script != "run" and not (layout.SETTINGS / f"{script}.json").exists():
            return
        start_server(runtime.STARTED_BY)
    with socket.socket(socket.AF_UNIX) as connection:
        request = json.dumps([dict(os.environ), sys.orig_argv[2:]])
        try:
            connection.connect(_address(runtime.STARTED_BY))
            connection.sendall(f"{request}\n".encode())
            if not connection.recv(1):  # After this, the fork answers the signals.
                return
        except OSError:
            return
        received: list[int] = []
        for stop in _STOPS:
            signal.signal(stop, lambda number, _: received.append(number))
        status = connection.recv(1) or b"\1"
    # DVC ignores Ctrl-C during a stage, so one that came as the fork was ending would be lost.
    os._exit(status[0] or (128 + received[0] if received else 0))


def _import_for_later(arguments: list[str]) -> None:
    """Import what the stages after this one need. If that fails, they meet and report the fault."""
    if arguments[0] == "stages.report":
        return
    with suppress(Exception, SystemExit):
        from ...methods.registry import find_method

        method, _ = find_method(*arguments[1:2])
        for recipe in method.stages.values():
            method.load(recipe)
        if {"stages.optimize", "train"} & set(arguments):
            for name in (*_FOR_PLOT_AND_REPORT, method.module_of(method.page or method.figures)):
                importlib.import_module(name, __package__)
            importlib.import_module("..tracking.store", __package__).create_store()
    gc.freeze()  # A collection would touch, and so copy, every page that the forks share.


def _pass_on_status(stage: int, connection: socket.socket) -> None:
    ready, _, _ = select.select([ended := os.pidfd_open(stage), connection.fileno()], [], [])
    os.close(ended)
    if connection.fileno() in ready:  # The process that DVC started was killed.
        os.kill(stage, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(stage, 0)[1])
    with suppress(OSError):
        connection.send(bytes([status if status >= 0 else 128 - status]))


def _serve(listener: socket.socket, dvc: int) -> socket.socket:
    """Fork for each request, until DVC ends. Only a fork returns, with its connection."""

    def end_with_dvc() -> None:
        select.select([dvc], [], [])
        Path(listener.getsockname()).unlink(missing_ok=True)
        os._exit(0)

    def import_for_ever() -> None:
        """One thread serves all stages. A joined one may still be freeing its memory at a fork."""
        while True:
            _import_for_later(imports.get())
            imports.task_done()

    imports: Queue[list[str]] = Queue()
    for work in (end_with_dvc, import_for_ever):
        Thread(target=work, daemon=True).start()
    with suppress(Exception):
        importlib.import_module(".run", __package__)
    gc.freeze()
    while True:
        connection, _ = listener.accept()
        with connection:
            if not (request := connection.makefile().readline()):
                continue
            environment, arguments = json.loads(request)
            if not (stage := os.fork()):
                os.environ.update(environment)
                sys.argv = arguments
                return connection.dup()
            imports.put(arguments)
            _pass_on_status(stage, connection)
        imports.join()  # The next fork would inherit the locks of an import.


def main() -> None:
    collect_garbage_rarely()
    listening, dvc = map(int, sys.argv[1:])
    # An import may start a program, which would complain if the server ended in the meantime.
    errors = os.dup(sys.stderr.fileno())
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    with socket.socket(fileno=listening) as listener, _serve(listener, dvc) as connection:
        os.dup2(errors, sys.stderr.fileno())
        runtime.STARTED_BY = os.getppid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
        with suppress(OSError):  # If nobody waits any more, the server kills this fork.
            connection.send(b".")
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)  # Taking torch's modules apart would take longer than a short stage does.


if __name__ == "__main__":
    main()
