"""Turn parameter values and seeds into named experiments, and find the stages that they share."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...core.errors import UnderstudyError
from ...methods.common.input_digests import data_digest
from ...methods.registry import DEFAULT, find_method
from ...methods.spec import Method
from ...project import layout
from ...project.digests import fingerprint, tree_digests
from ..driver.dvc_files import outputs, stage_bodies
from ..params.changes import by_file, changed
from ..params.resolver import Files, read_files
from ..params.settings import MethodRun, with_upstream
from .dvc_queue import flags

MAX_EXPERIMENTS = 1000
_LABEL_LENGTH = 80


@dataclass(frozen=True)
class Planned:
    name: str
    changes: dict[str, Any]  # Each key starts with its file's name and a colon.
    stage_keys: dict[str, str] = field(default_factory=dict)  # Equal keys mean equal results.
    fault: str | None = None  # It says why the experiment cannot run.
    threads: int | None = None
    # This maps each role of data to the user's own paths and their digest.
    data: dict[str, tuple[str | list[str], str]] = field(default_factory=dict)
    pipelines: tuple[Path, ...] = (layout.PIPELINE,)  # The method's own comes last.
    target: str = "report"  # This is its last stage.
    code: tuple[str, ...] = ()  # These files hold the user's own simulator and rules.

    def arguments(self, stages: Sequence[str] = ()) -> list[str]:
        """Return the arguments for `dvc exp run`."""
        return [*flags(self.changes), *(stages or [self.target])]


def _address(run: MethodRun, stage: str) -> str:
    """Return the name by which DVC addresses this stage."""
    return f"{run.method.outputs().pipeline}:{stage}@{run.learner}" if run.learner else stage


def _stage_keys(runs: Sequence[MethodRun]) -> dict[str, str]:
    keys: dict[str, str] = {}
    writers: dict[str, str] = {}
    for run in runs:
        bodies = stage_bodies(run.method.outputs().pipeline)
        for stage in run.stages:
            deps = bodies[stage]["deps"]
            upstream = [x for out, x in writers.items() if any(dep.startswith(out) for dep in deps)]
            keys[_address(run, stage)] = key = fingerprint(stage, run.shares[stage], upstream)
            writers |= dict.fromkeys(outputs(bodies[stage]), key)
    return keys


def plan_one(method: Method, learner: str, changes: Mapping[str, Any], files: Files) -> Planned:
    """Plan an experiment, whose name is a fingerprint of its params, data and code."""
    routed = by_file(method, learner, changes)
    runs = with_upstream(method, changed(files, routed))
    pipelines, everything = tuple(x.method.outputs().pipeline for x in runs), runs[-1].shares["all"]
    paths = {role: everything.get("data", {}).get(role) for role in ("offline", "expert")}
    stage_keys = _stage_keys(runs)
    return Planned(
        fingerprint(stage_keys, tree_digests(map(str, pipelines)))[:8],
        {f"{file}:{key}": x for file, own in routed.items() for key, x in own.items()},
        stage_keys,
        threads=everything["threads"],
        data={role: (x, data_digest(role, x)) for role, x in paths.items() if x},
        pipelines=pipelines,
        target=_address(runs[-1], "report"),
        code=tuple(runs[-1].shares["evaluate"].get("code", ())),
    )


def plan(
    grid: Mapping[str, list[Any]],
    prefix: str | None = None,
    done: Collection[str] = (),
    method: str = DEFAULT,
) -> list[Planned]:
    """Plan every combination. A name ends with its fingerprint, so it is never reused.

    An experiment that is `done` keeps its name, whichever sweep gave it.
    """
    combinations = list(itertools.islice(itertools.product(*grid.values()), MAX_EXPERIMENTS + 1))
    if len(combinations) > MAX_EXPERIMENTS:
        raise UnderstudyError(f"that is more than the limit of {MAX_EXPERIMENTS:,} experiments")
    spec, learner = find_method(method)
    by_file(spec, learner, grid)  # A wrong key is the whole sweep's fault.
    files, shown = read_files(spec), [key for key in grid if len(grid[key]) > 1 or key == "seed"]
    planned, by_ending = [], {name.rpartition("-")[2]: name for name in done}
    for values in combinations:
        changes = dict(zip(grid, values, strict=True))
        words = [prefix or "", *(f"{key.rpartition('.')[2]}-{changes[key]}" for key in shown)]
        plain = re.findall(r"\w+(?:\.\w+)*", "-".join(words), re.ASCII)
        label = "-".join(plain)[-_LABEL_LENGTH:].strip("-.") or "sweep"
        try:
            one = plan_one(spec, learner, changes, files)
            flags(one.changes)  # It refuses what DVC's command line cannot express.
        except UnderstudyError as error:
            planned.append(Planned(label, changes, fault=str(error)))
        else:
            planned.append(replace(one, name=by_ending.get(one.name, f"{label}-{one.name}")))
    return planned


def shared_rounds(experiments: Sequence[Planned]) -> list[list[tuple[Planned, list[str]]]]:
    """Group the stages that experiments share into rounds, whose jobs can run side by side."""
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
