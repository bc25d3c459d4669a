"""The run cache needs a stage's `cache: false` outputs too, but DVC pushes and fetches none."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import NamedTemporaryFile

from ruamel.yaml import YAML

from ...project import layout
from ..driver.dvc_files import pattern, stage_bodies


@contextmanager
def carrier(locks: Iterable[str], pipelines: Iterable[Path] = (layout.PIPELINE,)) -> Iterator[str]:
    """Yield a temporary .dvc file that lists the locks' uncached outputs, for a push or a fetch."""
    bodies = (body for pipeline in pipelines for body in stage_bodies(pipeline).values())
    metrics = (entry for body in bodies for entry in body.get("metrics", ()))
    uncached = {pattern(path) for entry in metrics if isinstance(entry, dict) for path in entry}
    stages = (x for lock in locks for x in YAML(typ="safe").load(lock)["stages"].values())
    outs = (out for stage in stages for out in stage.get("outs", ()))
    found = {x["md5"]: x for x in outs if any(fnmatchcase(x["path"], y) for y in uncached)}
    with NamedTemporaryFile("w", suffix=".dvc", dir=".") as file:
        json.dump({"outs": [out | {"path": md5} for md5, out in found.items()]}, file)
        file.flush()
        yield Path(file.name).name
