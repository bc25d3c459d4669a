"""Starts Python quickly. A tiny stage spends nine tenths of its time importing libraries.

Under `variables()`, sitecustomize.py turns a start of a stage, of DVC, of MLflow's server or of the
command into a request to this server, which has those libraries imported, and none of the project.
A fork of it runs with the asking process's directory, environment and streams, and ends when that
process does.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

# Not Ray or MuJoCo, which read their settings from the environment as they are imported.
LIBRARIES = """torch torch._dynamo torch.onnx gymnasium h5py pandas pyarrow.parquet grimp onnx tqdm
    matplotlib.figure matplotlib.backends.backend_agg mlflow.onnx mlflow.pyfunc ruamel.yaml
    mlflow.store.tracking.sqlalchemy_store mlflow.store.model_registry.sqlalchemy_store
    dvc.cli.parser dvc.repo.experiments.queue.celery dvc.repo.index dvc.utils.hydra dvc.fs.dvc
    dvc.repo.reproduce dvc.scm pygit2 dulwich.porcelain networkx typer pydantic.main
    dvc.repo.plots dvc.repo.datasets hydra.core.override_parser.overrides_parser filelock imageio
    safetensors.torch sqlalchemy.dialects.sqlite"""


@cache
def _address():
    folder = tempfile.TemporaryDirectory()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address := f"{folder.name}/socket")
    listener.listen()
    command = [sys.executable, "-P", __file__, str(listener.fileno())]
    server = subprocess.Popen(command, pass_fds=[listener.fileno()], stdin=subprocess.PIPE)
    atexit.register(lambda: (server.kill(), folder.cleanup()))
    listener.close()
    return address


def variables(cold=()):
    """`cold` are modules that start as they really do."""
    return {
        "PYTHONPATH": str(Path(__file__).parent),
        "FORK_SERVER": _address(),
        "FORK_SERVER_SKIPS": " ".join([*cold, "pipeline.cli.launch"]),  # It calls exec.
        "FORK_SERVER_PREFIX": sys.prefix,
    }


def _note_of(address, asker):
    """The file that names the fork which runs for this process."""
    return Path(address).with_name(f"{asker.pid}-{asker.create_time()}")


def family(process):
    """It and its descendants, as if each fork were a child of the process that asked for it."""
    found = []
    with suppress(psutil.NoSuchProcess):
        found = [process, *process.children(recursive=True)]
    for asker in tuple(found):
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            found += family(psutil.Process(int(_note_of(_address(), asker).readlink().name)))
    return found


def _relay_signals(connection):
    while number := connection.recv(1):
        os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)


def _run_request(connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, streams, *_ = socket.recv_fds(connection, 1, 3)
    for place, stream in enumerate(streams):
        os.dup2(stream, place)
        os.close(stream)
    folder, environment, arguments = json.loads(connection.makefile().readline())
    asker = psutil.Process(int(environment.pop("FORK_ASKER")))
    _note_of(connection.getsockname(), asker).symlink_to(str(os.getpid()))
    threading.Thread(target=_relay_signals, args=[connection], daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.path[:0], status = arguments, [folder, *environment["PYTHONPATH"].split(":")], 0
    try:
        if arguments[0] == "-c":
            exec(sys.argv.pop(1), {"__name__": "__main__"})
        else:
            runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    except SystemExit as end:
        status = end.code or 0
        if isinstance(status, str):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush(), sys.stderr.flush()
    connection.send(bytes([status]))


def _serve(listener):
    for name in LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                try:
                    _run_request(connection)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
