"""Draw a run's traces, each section with the words that explain it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..core.files import read_record, write_record
from ..envs.workers import in_processes
from ..project import layout
from ..project.layout import Outputs
from .page import svg
from .panels import BLUE, GREY, ORANGE, WIDTH, band_steps, grid, side_by_side, time_axis, wrapped

Section = dict[str, str]
_BEFORE_AND_AFTER = "Before: logged controller, measured", "After: policy, predicted"
_PAIRS = {
    "typical": (
        "Before and after: a typical run",
        "The left side is one of your logged runs. On the right, the policy runs in the learned "
        "model, from the same start and under the same set-points. Of the runs behind the "
        "scorecard, this is the policy's middle one.",
        _BEFORE_AND_AFTER,
    ),
    "worst": (
        "Before and after: the policy's worst run",
        "Of the same runs, the policy does worst in this one.",
        _BEFORE_AND_AFTER,
    ),
    "expert": (
        "Beside the expert",
        "The policy starts where one of the expert's runs did, and gets the same set-points.",
        ("Expert, measured", "Policy, predicted"),
    ),
}
_GRIDS = {
    "replay": (
        "Does the model predict a run that it has not seen?",
        "This logged run was kept out of training. Each copy of the model starts from its first "
        "state and gets its commands, corrected for the model's drift as the logged controller "
        "would have. The aims come first, and then the signals that the model predicts worst.",
    ),
    # Earlier releases stored these two sections instead of the replay and the pairs.
    "predictions": (
        "Does the model predict a run that it has not seen?",
        "Each copy of the model starts from the run's first state, and gets its commands.",
    ),
    "episodes": (
        "Beside the expert",
        "The policy runs in the learned model. If the expert's data is isolated steps, its lines "
        "are their lowest and highest value.",
    ),
    "states": (
        "Do the logs cover where the policy goes?",
        "These charts show how often each value occurs. Where the policy or the expert goes and "
        "the logs do not, the model has to guess. Of many signals, those are shown in which the "
        "policy most often leaves the logs' range.",
    ),
    "actions": (
        "Do the logs cover the policy's commands?",
        "The model can only know the effect of commands like those in the logs.",
    ),
}
_HISTOGRAMS = "states", "actions"
_SOURCES = {
    "logs": ("Logs, measured", GREY),
    "model": ("Model, predicted", BLUE),
    "expert": ("Expert, measured", ORANGE),
    "policy": ("Policy, predicted", BLUE),
}
_CLOSE_UP_STEPS, _CLOSE_UP_ROWS = 60, 4


def _section(title: str, meaning: str, figure: Figure, names: Sequence[str]) -> Section:
    return {"title": title, "meaning": meaning, "names": ", ".join(names), "svg": svg(figure)}


def _pair(key: str, traces: Mapping[str, Any]) -> Iterator[Section]:
    title, meaning, sides = _PAIRS[key]
    rows, period = traces[key]["rows"], traces["period"]
    names = [x["name"] for row in rows for x in row]
    dense = [row for row in rows if band_steps(row[0]["values"])]
    lengths = [len(x) for x in rows[0][0]["values"]]
    if key == "typical" and not traces["shows_all"]:
        meaning += (
            f" Of the {traces['signals']} signals, it shows the aims, the measurements that the "
            "policy changes most, and the first commands."
        )
    if dense:
        meaning += " A signal that swings fast is drawn as a band of its range, around its mean."
    if len(set(lengths)) > 1:
        meaning += " The time after a run's end is grey."
    figure = side_by_side(sides, rows, period, traces[key]["endings"])
    yield _section(title, meaning, figure, names)
    if key != "worst" and (dense := dense[:_CLOSE_UP_ROWS]) and min(lengths) > _CLOSE_UP_STEPS:
        first = (min(lengths) - _CLOSE_UP_STEPS) // 2
        steps = slice(first, first + _CLOSE_UP_STEPS)
        parts = [[x | {"values": [y[steps] for y in x["values"]]} for x in row] for row in dense]
        yield _section(
            f"{title}, close up",
            f"These are {_CLOSE_UP_STEPS} steps of the fast signals above.",
            side_by_side(sides, parts, period, first_step=first),
            [row[0]["name"] for row in dense],
        )


def _grid(key: str, traces: Mapping[str, Any]) -> Section:
    (title, meaning), charts = _GRIDS[key], traces[key]
    columns = 4 if key in _HISTOGRAMS else 3
    figure, panels = grid(len(charts), columns, WIDTH / columns, 2.2 if columns == 4 else 2.6)
    steps = max(len(x) for _, x in charts[0]["lines"])
    if key == "replay" and any(band_steps([[y for _, y in x["lines"][0][1]]]) for x in charts):
        steps = _CLOSE_UP_STEPS
        meaning += f" Some swing fast, so only the first {steps} steps are shown."
    pace, time_title = time_axis(traces.get("period"), steps)
    handles = {}
    for axes, chart in zip(panels, charts, strict=True):
        for source, points in chart["lines"]:
            (label, colour), (xs, ys) = _SOURCES[source], np.reshape(points[:steps], (-1, 2)).T
            xs = xs if key in _HISTOGRAMS else xs * pace
            width = 3 if source == "logs" else 1.3  # An exact model would hide a thin line.
            (handles[label],) = axes.plot(xs, ys, color=colour, linewidth=width)
        if key in _HISTOGRAMS:
            axes.set(yticks=[], ylim=(0, 1.05), ylabel="How often")
            axes.yaxis.set_label_coords(-0.03, 0.5)
            axes.set_xlabel(wrapped(chart["name"], 32, 2))
        else:
            axes.set_xlabel(time_title)
            axes.set_ylabel(wrapped(chart["name"], 26, 2), fontsize=9)
    figure.legend(handles.values(), handles, loc="upper left", ncols=3, frameon=False, borderpad=0)
    return _section(title, meaning, figure, [x["name"] for x in charts])


def write_charts(outputs: Outputs, cores: int = 1) -> None:
    if not (path := outputs.root / layout.TRACES).exists():  # Earlier releases' runs have none.
        return
    traces = read_record(path)
    jobs = (
        lambda: [x for key in _PAIRS if key in traces for x in _pair(key, traces)],
        lambda: [_grid(key, traces) for key in _GRIDS if traces.get(key)],
    )
    policy, model = in_processes(jobs, cores)
    write_record(outputs.charts, {"policy": policy, "model": model})
