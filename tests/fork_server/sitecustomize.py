"""Python imports this as it starts. For a stage, it asks the fork server, and passes on its end."""

import os
import sys


def _ask(arguments):
    import json
    import signal
    import socket

    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ["FORK_SERVER"])
    socket.send_fds(connection, [b"."], [0, 1, 2])
    connection.sendall(
        json.dumps([os.path.realpath("."), dict(os.environ), arguments]).encode() + b"\n"
    )
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: connection.send(bytes([number])))
    os._exit((connection.recv(1) or [137])[0])


match sys.orig_argv[1:]:
    case ["-m", module, *rest] if module.startswith("stages."):
        if module not in os.environ["FORK_SERVER_SKIPS"].split():
            _ask([module, *rest])
