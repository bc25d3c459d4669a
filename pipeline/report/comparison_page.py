"""A comparison of runs as one page."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..evaluation.comparison import Comparison
from ..evaluation.groups import Experiment, Group
from .page import plain, write_page
from .panels import WIDTH, grid, wrapped

# This gives an experiment's {step: value} for a metric.
CurveOf = Callable[[Experiment, str], Mapping[int, float]]
_CURVES = {
    "train/real_return": "Return in the simulator",
    "optimize/real_return": "Return in the simulator",
    "optimize/cost": "The policy's cost, in the model",
    "optimize/mmd": "Distance from the expert's behaviour",
    "optimize/uncertainty": "The model's doubt (above 1 is unusual)",
    "ensemble/holdout_loss": "The model's loss on unseen logs",
}


def _names(names: Sequence[str]) -> tuple[list[str], float]:
    """Wrap the names to half a figure's width, and return them with the tallest one's inches."""
    parts = [wrapped(name, 55) for name in names]
    return parts, 0.3 + 0.17 * max(x.count("\n") for x in parts)


def _runs_figure(comparison: Comparison) -> Figure:
    lines = comparison.lines
    names, height = _names([line.name for line in lines])
    figure = Figure(figsize=(WIDTH, 0.7 + height * len(lines)), layout="constrained")
    axes = figure.add_subplot()
    for place, line in enumerate(lines):
        runs, colour = np.concatenate(list(line.runs.values())), f"C{place}"
        if line.mean.interval:
            axes.hlines(place, *line.mean.interval, colour, linewidth=10, alpha=0.3)
        axes.plot(runs, np.full(len(runs), place), "o", color=colour, markersize=5)
        axes.plot(line.mean.value, place, "|", color="black", markersize=14)
    axes.set_yticks(range(len(lines)), names)
    axes.set(ylim=(len(lines) - 0.5, -0.5), xlabel=plain(comparison.title))
    axes.grid(axis="x", alpha=0.3)
    return figure


def _on_common_steps(curves: Sequence[Mapping[int, float]]) -> tuple[list[int], NDArray[Any]]:
    """Return every step that any curve has, and the curves, which are NaN beyond their ends."""
    steps = sorted({step for curve in curves for step in curve})
    points = (np.transpose(sorted(curve.items())) for curve in curves)
    return steps, np.array([np.interp(steps, xs, ys, np.nan, np.nan) for xs, ys in points])


def _curves_figure(comparison: Comparison, task: str, curve_of: CurveOf) -> Figure | None:
    members = {
        place: [x for x in line.group.experiments if x.task == task]
        for place, line in enumerate(comparison.lines)
        if line.group
    }
    known = {key for runs in members.values() for x in runs for key in x.metrics}
    if not (keys := [key for key in _CURVES if key in known]):
        return None
    names, _ = _names([line.name for line in comparison.lines])
    (figure, charts), legend = grid(len(keys)), {}
    for key, axes in zip(keys, charts, strict=True):
        for place, runs in members.items():
            if not (curves := [curve_of(x, key) for x in runs if key in x.metrics]):
                continue
            (steps, values), colour = _on_common_steps(curves), f"C{place}"
            (legend[place],) = axes.plot(steps, np.nanmean(values, 0), color=colour)
            low, high = np.nanmin(values, 0), np.nanmax(values, 0)
            axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.set_title(_CURVES[key], y=1, fontsize=11)
        axes.set_xlabel("Iteration" if key.startswith("optimize") else "Step")
    # The figure grows by a strip below the charts, which holds the legend.
    shown, height = [names[x] for x in legend], figure.get_figheight()
    strip = 0.1 + 0.2 * -(-len(shown) // 2) * max(x.count("\n") + 1 for x in shown)
    figure.set_figheight(total := height + strip)
    for axes in charts:
        left, bottom, across, up = axes.get_position().bounds
        axes.set_position((left, (bottom * height + strip) / total, across, up * height / total))
    figure.legend(legend.values(), shown, loc="lower left", ncols=2, frameon=False, fontsize=9)
    return figure


def _runs_table(comparison: Comparison, groups: Sequence[Group]) -> list[list[str]]:
    runs = [(x, group) for group in groups for x in group.experiments]
    runs.sort(key=lambda x: -comparison.sign * x[0].metrics[comparison.metric])
    table = [["Run", "Result", "Verdict", "Task", "Seed", "Settings"]]
    for x, group in runs:
        result = comparison.number(x.metrics[comparison.metric])
        settings = ", ".join(map("=".join, group.settings.items()))
        table.append([x.name, result, x.verdict or "-", x.task, x.params.get("seed", ""), settings])
    return table


def write_comparison(path: Path, comparisons: Sequence[Comparison], curve_of: CurveOf) -> None:
    sections = []
    for comparison in comparisons:
        groups = [line.group for line in comparison.lines if line.group]
        tasks = sorted({x.task for group in groups for x in group.experiments})
        curves = {task: _curves_figure(comparison, task, curve_of) for task in tasks}
        sections.append(
            {
                "comparison": comparison,
                "figure": _runs_figure(comparison),
                "curves": {task: x for task, x in curves.items() if x},
                "runs": _runs_table(comparison, groups),
            }
        )
    write_page(path, "comparison.html", sections=sections)
