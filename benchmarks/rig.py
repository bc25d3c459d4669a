"""A Ray cluster and an MLflow server on loopback, started as the docs say."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from pipeline.core.errors import UnderstudyError
from pipeline.runtime.ray.cluster import short_folder

ROOT = Path(__file__).resolve().parents[1]
HOST = "127.0.0.1"
_START_SECONDS = 180


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


def kill_tree(process: psutil.Process) -> None:
    """As a power cut would."""
    with suppress(psutil.NoSuchProcess):
        for one in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                one.kill()


class Rig:
    """`environment` is what a client needs. Each node has a temporary folder of its own."""

    def __init__(self, folder: Path, stack: ExitStack):
        self._folder, self._stack, self._port = folder, stack, free_port()
        self.address = f"{HOST}:{self._port}"
        self.environment = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.nodes: list[psutil.Process] = []

    def _start(self, name: str, ready: str, *arguments: str, **variables: str) -> psutil.Process:
        (folder := self._folder / name).mkdir()
        own = {"TMPDIR": str(folder), "PYTHONUNBUFFERED": "1", **variables}
        with (log := folder / "log").open("w") as output:
            process = psutil.Popen(
                [sys.executable, "-m", *arguments],
                cwd=folder,
                env=os.environ | self.environment | own,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self._stack.callback(process.wait)
        self._stack.callback(kill_tree, process)
        deadline = time.monotonic() + _START_SECONDS
        while ready not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise UnderstudyError(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        return process

    def add_node(self, cpus: int = 1) -> psutil.Process:
        place = ("--join", self.address) if self.nodes else ("--port", str(self._port))
        command = "benchmarks.rig", "node", *place, "--cpus", str(cpus), "--gpus", "0"
        self.nodes.append(
            self._start(str(len(self.nodes)), "block forever", *command, PYTHONPATH=str(ROOT))
        )
        return self.nodes[-1]

    def serve_mlflow(self) -> None:
        port = str(free_port())
        quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
        command = "mlflow", "server", "--host", HOST, "--port", port, "--workers", "1"
        self._start(
            "mlflow", "startup complete", *command, MLFLOW_DISABLE_TELEMETRY="true", **quiet
        )
        self.environment["MLFLOW_TRACKING_URI"] = f"http://{HOST}:{port}"


@contextmanager
def rig() -> Iterator[Rig]:
    with short_folder() as folder, ExitStack() as stack:
        yield Rig(Path(folder), stack)


if __name__ == "__main__":
    from pipeline.cli.__main__ import main

    del os.environ["PYTHONPATH"]  # So that the node's workers have only the code that is sent.
    main()
