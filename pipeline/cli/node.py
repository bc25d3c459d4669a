"""`understudy node`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..core.errors import UnderstudyError
from ..runtime.ray.cluster import LOOPBACK, answering_host, run_node


def node(
    join: Annotated[
        str | None, Option(help="The head's HOST:PORT. Without it, this node is the head")
    ] = None,
    host: Annotated[str, Option(help="This machine's address, as the others see it")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="Of the head")] = 6379,
    cpus: Annotated[int | None, Option(min=0, help="To offer [default: all]")] = None,
    gpus: Annotated[int | None, Option(min=0, help="To offer [default: all]")] = None,
    folder: Annotated[Path | None, Option(help="For Ray's logs and sockets")] = None,
) -> None:
    """Run a node of a Ray cluster until Ctrl-C, with no dashboard and no usage statistics."""
    flags = ["--head", f"--port={port}", "--include-dashboard=false"]
    if join:
        if answering_host(join) not in LOOPBACK and host in LOOPBACK:
            raise UnderstudyError(f"--host: give this machine's address, as {join} can reach it")
        flags = [f"--address={join}"]
    optional = {"num-cpus": cpus, "num-gpus": gpus, "temp-dir": folder and folder.resolve()}
    run_node(host, [*flags, *(f"--{key}={x}" for key, x in optional.items() if x is not None)])
