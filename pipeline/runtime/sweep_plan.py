"""From parameter values and seeds to named experiments, and the stages that they share."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ..core.errors import UnderstudyError
from . import layout
from .digests import fingerprint, tree_digests
from .dvc_files import MAIN, outputs, stage_bodies
from .params import adaptations, resolve_params
from .settings import stage_settings
from .validation import read_yaml

MAX_EXPERIMENTS = 1000
_LABEL_LENGTH = 80


@dataclass(frozen=True)
class Planned:
    name: str
    changes: dict[str, Any]
    stage_keys: dict[str, str] = field(default_factory=dict)  # equal where a stage's result is
    fault: str | None = None  # why it cannot run
    threads: int | None = None
    # By role, the user's own paths and their digest.
    data: dict[str, tuple[str | list[str], str]] = field(default_factory=dict)


def parse_values(settings: Sequence[str]) -> dict[str, list[Any]]:
    """`a.b=1,2` -> {"a.b": [1, 2]}. Values are YAML, so `[64,64],[128]` is two lists."""
    grid: dict[str, list[Any]] = {}
    for setting in settings:
        key, _, text = setting.lstrip("+").partition("=")
        try:
            values = YAML(typ="safe", pure=True).load(f"[{text}]")
        except YAMLError:
            values = None
        if not re.fullmatch(r"\w+(\.\w+)*", key) or not values:
            raise UnderstudyError(f"{setting}: expected KEY=VALUE or KEY=VALUE,VALUE,...")
        if key in grid:
            raise UnderstudyError(f"{key} is given twice; list its values once, with commas")
        grid[key] = [value for place, value in enumerate(values) if value not in values[:place]]
    return grid


def _with(params: Any, key: str, value: Any) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    section = params if isinstance(params, Mapping) else {}
    return {**section, first: _with(section.get(first), rest, value) if rest else value}


def _stage_keys(settings: Mapping[str, Any], bodies: Mapping[str, Any]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for stage in (name for name in bodies if name in settings):
        deps = bodies[stage]["deps"]
        upstream = [
            key
            for other, key in keys.items()
            if any(dep.startswith(out) for out in outputs(bodies[other]) for dep in deps)
        ]
        keys[stage] = fingerprint(stage, settings[stage], upstream)
    return keys


def plan(
    grid: Mapping[str, list[Any]], prefix: str | None = None, done: Collection[str] = ()
) -> list[Planned]:
    """A name ends with a fingerprint of the params, data and code, so it is never reused.

    An experiment that is `done` keeps its name, whichever sweep gave it.
    """
    combinations = list(itertools.islice(itertools.product(*grid.values()), MAX_EXPERIMENTS + 1))
    if len(combinations) > MAX_EXPERIMENTS:
        raise UnderstudyError(f"that is more than the limit of {MAX_EXPERIMENTS:,} experiments")
    base, bodies = read_yaml(layout.PARAMS), stage_bodies()
    code = tree_digests(
        {str(MAIN), *(x for b in bodies.values() for x in b.get("deps", ()) if x.endswith(".py"))}
    )
    planned, by_ending = [], {name.rpartition("-")[2]: name for name in done}
    for values in combinations:
        given, changes = base, dict(zip(grid, values, strict=True))
        for key, value in changes.items():
            given = _with(given, key, value)
        shown = (key for key in grid if len(grid[key]) > 1 or key == "seed")
        words = [prefix or "", *(f"{key.rpartition('.')[2]}-{changes[key]}" for key in shown)]
        label = (
            "-".join(re.findall(r"\w+(?:\.\w+)*", "-".join(words), re.ASCII))[
                -_LABEL_LENGTH:
            ].strip("-.")
            or "sweep"
        )
        try:
            params = resolve_params(given, layout.PARAMS)
            settings = stage_settings(params, adaptations(params, given))
        except UnderstudyError as error:
            planned.append(Planned(label, changes, fault=str(error)))
            continue
        ending = fingerprint(settings, code)[:8]
        name = by_ending.get(ending, f"{label}-{ending}")
        digests, keys = settings["prepare"]["sha256"], _stage_keys(settings, bodies)
        data = {role: (getattr(params.data, role), x) for role, x in digests.items()}
        planned.append(Planned(name, changes, keys, threads=params.threads, data=data))
    return planned


def shared_rounds(experiments: Sequence[Planned]) -> list[list[tuple[Planned, list[str]]]]:
    """Rounds of (an experiment, its stages that others need too). A round shares nothing new."""
    users: dict[tuple[str, str], list[int]] = {}
    for place, experiment in enumerate(experiments):
        for stage_and_key in experiment.stage_keys.items():
            users.setdefault(stage_and_key, []).append(place)
    stages: dict[tuple[int, ...], list[str]] = {}
    for (stage, _), places in users.items():
        if len(places) > 1:
            stages.setdefault(tuple(places), []).append(stage)
    # Whatever a stage needs is shared by the same experiments or by more, and so comes earlier.
    sizes = sorted({len(places) for places in stages}, reverse=True)
    return [
        [(experiments[x[0]], names) for x, names in stages.items() if len(x) == n] for n in sizes
    ]
