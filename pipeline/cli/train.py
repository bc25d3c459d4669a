"""`understudy train`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..core.verdict import Verdict
from ..methods.registry import DEFAULT, find_method
from ..project import layout
from ..runtime.driver.workspace import workspace_lock
from ..runtime.params.resolver import read_files
from ..runtime.sweeps.plan import plan_one
from ..runtime.sweeps.single import run_single
from ..runtime.tracking.report import places
from .options import Actions, Expert, Logs, Observations, Period, TaskName, grid_of, reading_changes


def train(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="[METHOD] [KEY=VALUE]...", help="`understudy methods` lists the methods"),
    ] = None,
    logs: Logs = None,
    expert: Expert = None,
    task: TaskName = None,
    seed: Annotated[int | None, Option(min=0, help="[default: params.yaml's]")] = None,
    name: Annotated[str | None, Option("--name", "-n", help="Of the experiment")] = None,
    observations: Observations = None,
    actions: Actions = None,
    period: Period = None,
) -> None:
    """Train a policy as a DVC experiment, by default with MILO. No params file is changed."""
    layout.require_project()
    values = [*(arguments or ()), *([] if seed is None else [f"seed={seed}"])]
    if stray := [x for x in values if "=" not in x and Path(x).is_file()]:
        raise UnderstudyError(f"{stray[0]}: give --logs once for each path, or name their folder")
    chosen = values.pop(0) if values and "=" not in values[0] else DEFAULT
    (method, learner), grid = find_method(chosen), grid_of(chosen, values, logs, expert, task)
    if several := [key for key in grid if len(grid[key]) > 1]:
        raise UnderstudyError(
            f"{several[0]}: give one value, or a list in brackets. To try several, use `sweep`"
        )
    changes = {key: value for key, (value,) in grid.items()}
    changes |= reading_changes(observations, actions, period)
    experiment, outputs = (
        plan_one(method, learner, changes, read_files(method)),
        method.outputs(learner),
    )
    with workspace_lock():
        if status := run_single(experiment, name):
            sys.exit(status)
    export = outputs.policy.exists() and f"understudy export --policy {outputs.policy}"
    verdict = Verdict.beside(outputs.policy)
    found = places(outputs, Verdict=verdict and verdict.level, Export=export)
    print(f"\nThe results are in this folder:\n{found}", end="")
