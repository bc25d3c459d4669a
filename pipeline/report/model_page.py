"""The page of a learned model: free runs on held-out logs, errors, step responses and delays."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..analysis.free_runs import half_widths, held_out_runs
from ..analysis.linear import control, linear_plant, operating_point
from ..analysis.plant import Plant
from ..core.scorecard import amount
from .page import plain, write_page

_RUNS, _COLUMNS, _COMMANDS, _LEVEL = 3, 8, 4, 0.9
_LONGEST, _BEGUN = 300, 0.05  # These are a number of steps and a share of the response's peak.
_UNSTABLE_GROWTH = 10


def _grid(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(max(7, 3.9 * columns), 0.7 + 1.7 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, sharex="col", squeeze=False)


def _time_label(plant: Plant) -> str:
    return "Time [s]" if plant.task.period else "Step"


def _free_runs_figure(plant: Plant, warm_up: int) -> Figure:
    pieces, run, _ = held_out_runs(plant, warm_up)
    widths = half_widths(plant, pieces, run, min(warm_up, len(run)), _LEVEL) * plant.columns.units
    recorded, predicted = plant.restored(pieces.observations), plant.restored(run)
    columns, size = plant.task.state_layout.predicted[:_COLUMNS], plant.task.observation_size
    commands, runs = min(_COMMANDS, plant.task.action_size), min(_RUNS, run.shape[1])
    figure, grid = _grid(len(columns) + commands, runs)
    for number, panels in enumerate(grid.T):
        here = slice(int(pieces.is_recorded[:, number].sum())), number
        times = np.arange(here[0].stop) * (plant.task.period or 1)
        for axes, column in zip(panels, columns, strict=False):
            middle, width = predicted[here][:, column], widths[here][:, column]
            axes.plot(times, recorded[here][:, column], "k", lw=1, label="Recorded")
            axes.plot(times, middle, "C0", label="Model")
            axes.fill_between(times, middle - width, middle + width, alpha=0.25, label="90% band")
        for axes, values in zip(panels[len(columns) :], pieces.actions[here].T, strict=False):
            axes.plot(times, values, "0.4", lw=0.8, drawstyle="steps-post")
        panels[-1].set_xlabel(_time_label(plant))
    for axes, column in zip(grid[:, 0], [*columns, *range(size, size + commands)], strict=True):
        axes.set_ylabel(plain(plant.columns.names[column]))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _step_responses(plant: Plant) -> dict[str, Any]:
    observations, actions, is_at_rest = operating_point(plant, {})
    system, names = linear_plant(plant, observations, actions), plant.columns.names
    columns, size = plant.task.state_layout.predicted[:_COLUMNS], plant.task.observation_size
    commands = names[size : size + _COMMANDS]
    radius, steps = np.abs(system.poles()).max(initial=0), max(3, min(_LONGEST, plant.task.horizon))
    if radius > 1:  # Only the beginning of an unstable response says anything.
        steps = int(np.clip(np.log(_UNSTABLE_GROWTH) / np.log(radius), 10, steps))
    times = np.arange(steps) * system.dt
    responses = control.step_response(system, times, squeeze=False).outputs
    figure, grid = _grid(len(columns), len(commands))
    delays = [[f"Delay [{'s' if plant.task.period else 'steps'}]", *commands]]
    for panels, column, own in zip(grid, columns, responses, strict=False):
        delays.append([names[column]])
        for axes, response in zip(panels, own, strict=False):
            axes.plot(times, response)
            axes.grid(alpha=0.3)
            has_begun = np.abs(response) > _BEGUN * np.abs(response).max()
            delays[-1].append(amount(times[has_begun.argmax() - 1] if has_begun.any() else None))
        panels[0].set_ylabel(plain(names[column]))
    for top, bottom, name in zip(grid[0], grid[-1], commands, strict=True):
        top.set_title(plain(f"{name} rises by 1"))
        bottom.set_xlabel(_time_label(plant))
    values = [*plant.restored(observations)[0], *actions[0]]
    shown = [*columns, *range(size, size + len(commands))]
    return {
        "figure": figure,
        "delays": delays,
        "point": ", ".join(f"{names[x]} = {amount(float(values[x]))}" for x in shown),
        "is_at_rest": is_at_rest,
        "is_unstable": radius > 1 + 1e-3,
    }


def write_model_page(path: Path, plant: Plant, warm_up: int, errors: list[list[str]]) -> None:
    write_page(
        path,
        "model.html",
        fitted=len(plant.problem.logs),
        held_out=len(plant.problem.holdout),
        period=plant.task.period,
        delay=plant.delay,
        warm_up=warm_up,
        errors=errors,
        free_runs=_free_runs_figure(plant, warm_up),
        responses=None if plant.task.is_discrete else _step_responses(plant),
    )
