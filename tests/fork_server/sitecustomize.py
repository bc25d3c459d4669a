"""Python imports this as it starts. It asks the fork server, and passes on the exit status."""

import atexit
import gc
import os
import sys


def _ask(arguments):
    import json
    import signal
    import socket

    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ["FORK_SERVER"])
    socket.send_fds(connection, [b"."], [0, 1, 2])
    request = os.path.realpath("."), os.environ | {"FORK_ASKER": str(os.getpid())}, arguments
    connection.sendall(json.dumps(request).encode() + b"\n")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: connection.send(bytes([number])))
    os._exit((connection.recv(1) or [137])[0])


def _request():
    match sys.orig_argv[1:]:
        case ["-m", module, *rest] if module.startswith(
            ("stages.", "dvc", "pipeline.", "benchmarks.", "mlflow", "uvicorn")
        ):
            return [module, *rest]
        case [script, *rest] if script.endswith("/bin/dvc"):
            return ["dvc", *rest]
        case ["-c", code, *rest] if "from pipeline" in code or "from benchmarks" in code:
            return ["-c", code, *rest]
    return None


# As the stages do, which halves the time that importing torch takes.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
if os.environ.get("FORK_SERVER_PREFIX") == sys.prefix:
    _asked = _request()
    if _asked and _asked[0] not in os.environ["FORK_SERVER_SKIPS"].split():
        _ask(_asked)
