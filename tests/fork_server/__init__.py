"""Starts stage processes quickly. A tiny stage spends nine tenths of its time importing libraries.

Under `variables()`, sitecustomize.py turns each `python -m stages.x` into a request to this server,
which has those libraries imported, and none of the project. A fork of it then runs the stage with
the asking process's directory, environment and streams, and ends when that process does.
"""

import atexit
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
from functools import cache
from pathlib import Path

LIBRARIES = """torch torch._dynamo torch.onnx gymnasium h5py pandas pyarrow.parquet grimp onnx tqdm
    matplotlib.figure matplotlib.backends.backend_agg mlflow.onnx mlflow.pyfunc ruamel.yaml
    mlflow.store.tracking.sqlalchemy_store mlflow.store.model_registry.sqlalchemy_store"""


@cache
def _address():
    folder = tempfile.TemporaryDirectory()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address := f"{folder.name}/socket")
    listener.listen()
    command = [sys.executable, "-P", __file__, str(listener.fileno())]
    quiet = {"OMP_NUM_THREADS": "1", "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}
    server = subprocess.Popen(
        command, pass_fds=[listener.fileno()], stdin=subprocess.PIPE, env=os.environ | quiet
    )
    atexit.register(lambda: (server.kill(), folder.cleanup()))
    listener.close()
    return address


def variables(cold=()):
    return {
        "PYTHONPATH": str(Path(__file__).parent),
        "FORK_SERVER": _address(),
        "FORK_SERVER_SKIPS": " ".join(f"stages.{name}" for name in cold),
    }


def _relay_signals(connection):
    while number := connection.recv(1):
        os.kill(os.getpid(), number[0])
    os.kill(os.getpid(), signal.SIGKILL)


def _run_stage(connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, streams, *_ = socket.recv_fds(connection, 1, 3)
    for place, stream in enumerate(streams):
        os.dup2(stream, place)
        os.close(stream)
    folder, environment, arguments = json.loads(connection.makefile().readline())
    threading.Thread(target=_relay_signals, args=[connection], daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.path[:0], status = arguments, [folder], 0
    try:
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
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                try:
                    _run_stage(connection)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
