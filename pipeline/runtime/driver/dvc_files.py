"""What the dvc.yaml files declare."""

import re
from pathlib import Path
from typing import Any

from ...project import layout
from ...project.validation import read_yaml


def stage_bodies(path: Path = layout.PIPELINE) -> dict[str, Any]:
    stages = read_yaml(path)["stages"]
    return {name: stage.get("do", stage) for name, stage in stages.items()}


def outputs(body: dict[str, Any]) -> list[str]:
    entries = (entry for kind in ("outs", "metrics", "plots") for entry in body.get(kind, ()))
    return [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]


def pattern(path: str) -> str:
    """Turn a path with `${...}` into a glob that matches it for every item of a `foreach`."""
    return re.sub(r"\$\{.*?\}", "*", path)


def stage_dependencies(pipeline: Path, name: str) -> list[str]:
    return [pattern(dep) for dep in stage_bodies(pipeline)[name].get("deps", ())]


def dependencies(module: str) -> list[str] | None:
    """Return globs for the inputs of the stage that runs this module, or None if no stage does."""
    for path in filter(Path.exists, [layout.PIPELINE, *sorted(Path().glob("stages/*/dvc.yaml"))]):
        for name, body in stage_bodies(path).items():
            if module in str(body["cmd"]).split():
                return stage_dependencies(path, name)
    return None
