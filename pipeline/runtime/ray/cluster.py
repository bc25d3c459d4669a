"""Starting and joining Ray, without anything that it would send or open by default."""

import logging
import os
import secrets
import shutil
import signal
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from ...core.errors import UnderstudyError
from ...core.extras import import_extra

_PACKAGE = Path(__file__).parents[2]
_OBJECT_STORE_BYTES = 2**30
_CONNECT_SECONDS = 5
# With any other address, Ray listens on every interface.
LOOPBACK = ("127.0.0.1", "localhost", "::1")


def import_ray(host: str = "localhost") -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if host in LOOPBACK:
        # On any system. Ray would otherwise swap 127.0.0.1 for the machine's outer address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    return import_extra("ray", "ray", "pip install 'ray>=2.61,<3'")


def _without_api_server() -> Any:
    """Keep Ray's API server from starting, which no setting does. Even with statistics off, it
    asks the clouds' metadata addresses where it runs, and reports to Ray's makers."""
    return mock.patch("ray._private.node.Node.start_api_server")


def _without_monitors() -> Any:
    """A private Ray has no nodes to add and no logs to forward. Each would be another Python."""
    unused = dict.fromkeys(("start_monitor", "start_log_monitor"), mock.DEFAULT)
    return mock.patch.multiple("ray._private.node.Node", **unused)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:500]


def answering_host(address: str) -> str:
    """Return the address's host, or fail quickly if nothing answers. Ray would try for minutes."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) >= 2**16 or "/" in host:
        raise UnderstudyError(f"{address}: expected a Ray head's HOST:PORT, such as 127.0.0.1:6379")
    try:
        socket.create_connection((host := host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UnderstudyError(
            f"no Ray head answers at {address} ({error}); `understudy node` starts one"
        ) from None
    return host


def short_folder() -> "TemporaryDirectory[str]":
    """Make a folder outside TMPDIR, since the path of a Ray socket may have only 107 characters."""
    return TemporaryDirectory(prefix="ray", dir=os.environ.get("RAY_TMPDIR", "/tmp"))


def _pack(folder: Path, files: Iterable[str]) -> None:
    """Copy this package and the user's own files into `folder`, for nodes that have neither."""
    unwanted = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(_PACKAGE, folder / _PACKAGE.name, ignore=unwanted)
    for file in map(Path, files):
        if not file.is_absolute() and ".." not in file.parts:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file)


@contextmanager
def ray_session(address: str | None, files: Iterable[str] = ()) -> Iterator[Any]:
    """Join the cluster at `address`, or else start a Ray on loopback with a token of its own."""
    with ExitStack() as stack:
        folder = stack.enter_context(short_folder())
        if address:
            ray = import_ray(answering_host(address))
            _pack(Path(folder), files)
            options: dict[str, Any] = {"runtime_env": {"working_dir": folder}}
        else:
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
            os.environ.setdefault("RAY_AUTH_MODE", "token")
            ray = import_ray()
            stack.enter_context(_without_monitors())
            options = {"num_cpus": 0, "num_gpus": 0, "include_dashboard": False}
            options |= {"object_store_memory": _OBJECT_STORE_BYTES, "_temp_dir": folder}
        stack.callback(ray.shutdown)
        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            with _without_api_server():
                ray.init(
                    address or "local", logging_level=logging.ERROR, log_to_driver=False, **options
                )
        except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
            raise UnderstudyError(
                f"Ray at {address or 'this machine'}: {_one_line(error)}"
            ) from None
        signal.signal(signal.SIGTERM, on_terminate)  # Ray puts its own there.
        yield ray


def require_room(ray: Any, wanted: dict[str, float]) -> None:
    """Refuse a request that fits on no node, since Ray would wait for such a node for ever."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if not any(all(node.get(kind, 0) >= x for kind, x in wanted.items()) for node in nodes):
        request = " and ".join(f"{x:g} {kind}" for kind, x in wanted.items() if x)
        raise UnderstudyError(f"no node of the cluster has {request}")


def run_node(host: str, flags: Sequence[str]) -> None:
    """Run `ray start` until it is stopped."""
    os.environ.setdefault("RAY_AUTH_MODE", "token")  # Whoever reaches a node can run code on it.
    ray = import_ray(host)
    from ray.scripts.scripts import start

    # The switch that keeps Ray on loopback also forbids joining, so here it is taken apart.
    own_address = ray._private.services.get_node_ip_address() if host in LOOPBACK else host
    with (
        _without_api_server(),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True),
        mock.patch("ray._private.services.get_node_ip_address", return_value=own_address),
    ):
        try:
            start.main(["--block", "--disable-usage-stats", f"--node-ip-address={host}", *flags])
        except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
            raise UnderstudyError(f"the node did not start: {_one_line(error)}") from None
