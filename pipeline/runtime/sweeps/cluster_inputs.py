"""What a sweep sends to a cluster, and what it checks first."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ...core.config import as_list
from ...core.errors import UnderstudyError
from ...datasets.sources import find_sources
from ...project import layout
from ..git import git_output
from ..tracking.store_location import shared_uri
from . import dvc_queue
from .cluster_worker import SweepInputs
from .dvc_queue import dvc
from .git_packs import Checkout
from .plan import Planned
from .uncached import carrier


def _setting(key: str) -> str:
    status, value = dvc_queue.run("config", key)
    return "" if status else value.strip()


def _remote_config() -> str:
    """Build the nodes' DVC config from the remote's name and URL, without local credentials."""
    name = _setting("core.remote")
    if not (url := name and _setting(f"remote.{name}.url")):
        raise UnderstudyError(
            "a sweep on a cluster needs a DVC remote that every node can reach: "
            "`dvc remote add --default store URL`"
        )
    if url.startswith(("http:", "https:")):
        raise UnderstudyError(f"the DVC remote {name} is HTTP, where DVC keeps no run cache")
    if "://" not in url:
        url = str(Path(".dvc", url).resolve())
    return (
        f"[core]\nremote = {name}\n[cache]\ndir = cache\n['remote \"{name}\"']\nurl = '''{url}'''\n"
    )


def _carrier(file: Path, tracked: Collection[str]) -> str | None:
    """Return the .dvc file that brings this file to a node, or None if git brings it."""
    if str(file) in tracked:
        return None
    for place in (file, *file.parents):
        if f"{place}.dvc" in tracked:
            return f"{place}.dvc"
    raise UnderstudyError(
        f"{file} would not reach the nodes. `dvc add` it and `git add` its .dvc file, or give an "
        "absolute path that every node has"
    )


def _data_files(experiments: Sequence[Planned]) -> list[str]:
    given = {x for one in experiments for paths, _ in one.data.values() for x in as_list(paths)}
    relative = [x for x in given if not Path(x).expanduser().is_absolute()]
    sources = (source for path in relative for source in find_sources([path], Path()))
    files = (file for source in sources for file in source.files if not file.is_absolute())
    tracked = set(git_output("ls-files", "-z").split("\0"))
    return sorted({x for file in files if (x := _carrier(file, tracked))})


def prepare_inputs(experiments: Sequence[Planned]) -> SweepInputs:
    """Pack what the nodes need, and push the data and the finished stages to the remote."""
    config, data_files, environment = _remote_config(), _data_files(experiments), {}
    if (shared_uri() or "").startswith(("http:", "https:")):
        environment = {k: x for k, x in os.environ.items() if k.startswith("MLFLOW_TRACKING_")}
    if data_files:
        dvc("push", *data_files)
    if (lock := Path("dvc.lock")).exists() and layout.PIPELINE in experiments[0].pipelines:
        with carrier([lock.read_text()]) as metrics:
            dvc("push", "--run-cache", "dvc.yaml", metrics)
    return SweepInputs(Checkout.of_workspace().packed(), config, data_files, environment)
