"""The run cache needs a stage's `cache: false` outputs too, but DVC pushes and fetches none."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from ruamel.yaml import YAML

from .dvc_files import stage_bodies


@contextmanager
def carrier(locks: Iterable[str]) -> Iterator[str]:
    """A passing .dvc file that names those of some dvc.lock texts, for `dvc push` or `fetch`."""
    metrics = (entry for body in stage_bodies().values() for entry in body.get("metrics", ()))
    uncached = {path for entry in metrics if isinstance(entry, dict) for path in entry}
    stages = (x for lock in locks for x in YAML(typ="safe").load(lock)["stages"].values())
    found = {
        out["md5"]: out for x in stages for out in x.get("outs", ()) if out["path"] in uncached
    }
    with NamedTemporaryFile("w", suffix=".dvc", dir=".") as file:
        json.dump({"outs": [out | {"path": md5} for md5, out in found.items()]}, file)
        file.flush()
        yield Path(file.name).name
