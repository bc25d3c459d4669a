"""`understudy train`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.errors import UnderstudyError
from ..methods.registry import DEFAULT, find_method
from ..project import layout
from ..project.console import RELAY_SECONDS, heartbeat
from ..runtime.locks import workspace_lock
from ..runtime.params.resolver import read_files
from ..runtime.records.finishing import show_last_run
from ..runtime.records.index import mark_started, runs_named
from ..runtime.sweeps.plan import Planned, plan_one
from ..runtime.sweeps.single import run_single
from .options import (
    Actions,
    Exclude,
    Expert,
    ExpertWhere,
    Logs,
    Observations,
    Period,
    TaskName,
    Track,
    goal_changes,
    grid_of,
    reading_changes,
)


def _refuse_stray_files(values: list[str]) -> None:
    if stray := [x for x in values if "=" not in x and Path(x).is_file()]:
        raise UnderstudyError(f"{stray[0]}: give --logs once for each path, or name their folder")


def single_values(
    method: str, values: list[str], logs: Logs, expert: Expert, task: TaskName
) -> dict[str, Any]:
    _refuse_stray_files(values)
    grid = grid_of(method, values, logs, expert, task)
    if several := [key for key in grid if len(grid[key]) > 1]:
        raise UnderstudyError(
            f"{several[0]}: give one value, or a list in brackets. To try several, use `sweep`"
        )
    return {key: value for key, (value,) in grid.items()}


def plan_run(
    values: list[str], logs: Logs, expert: Expert, task: TaskName, more: dict[str, Any]
) -> Planned:
    _refuse_stray_files(values[:1])
    chosen = values.pop(0) if values and "=" not in values[0] else DEFAULT
    method, learner = find_method(chosen)
    changes = single_values(chosen, values, logs, expert, task) | more
    return plan_one(method, learner, changes, read_files(method))


def train(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="[METHOD] [KEY=VALUE]...", help="`understudy methods` lists the methods"),
    ] = None,
    logs: Logs = None,
    expert: Expert = None,
    track: Track = None,
    task: TaskName = None,
    seed: Annotated[int | None, Option(min=0, help="[default: params.yaml's]")] = None,
    name: Annotated[str | None, Option("--name", "-n", help="Of the run")] = None,
    observations: Observations = None,
    actions: Actions = None,
    period: Period = None,
    expert_where: ExpertWhere = None,
    exclude: Exclude = None,
) -> None:
    """Train a policy as a DVC experiment, by default with MILO. No params file is changed."""
    layout.require_project()
    values = [*(arguments or ()), *([] if seed is None else [f"seed={seed}"])]
    with workspace_lock(), heartbeat("train", RELAY_SECONDS):
        # Before any check, so that a script's next command takes no earlier run for this one.
        mark_started()
        if name and runs_named(name):
            raise UnderstudyError(f"--name {name}: a finished run has it. Choose another name")
        reading = reading_changes(observations, actions, period, expert_where, exclude)
        reading |= goal_changes(track)
        experiment = plan_run(values, logs, expert, task, reading)
        if status := run_single(experiment, name):
            sys.exit(status)
        show_last_run()
