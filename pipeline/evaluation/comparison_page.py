"""A comparison as one HTML page that needs nothing else."""

import base64
import io
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from .comparison import HEADINGS, Comparison
from .groups import Experiment, Group
from .html import page_of

# An experiment's {step: value} for a metric.
CurveOf = Callable[[Experiment, str], Mapping[int, float]]
_CURVES = {
    "train/real_return": "Real return",
    "optimize/real_return": "Real return (monitor)",
    "optimize/mmd": "Imagined squared MMD from the expert",
    "optimize/uncertainty": "Disagreement / threshold",
    "ensemble/holdout_loss": "Ensemble's holdout loss",
}


def _image(figure: Figure, description: str) -> str:
    figure.savefig(picture := io.BytesIO(), format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row(headings, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"


def _wrapped(labels: Iterable[str]) -> tuple[list[str], float]:
    """Labels that are whole within half a figure's width, and the inches that one may need."""
    wrapped = [textwrap.wrap(label, 55) for label in labels]
    return ["\n".join(x) for x in wrapped], 0.15 + 0.17 * max(map(len, wrapped))


def _runs_figure(comparison: Comparison) -> Figure:
    lines = comparison.lines
    labels, height = _wrapped(line.label for line in lines)
    figure = Figure(figsize=(11, 0.8 + height * len(lines)), layout="constrained")
    axes = figure.add_subplot()
    for place, line in enumerate(lines):
        runs, colour = np.concatenate(list(line.runs.values())), f"C{place}"
        if line.mean.interval:
            axes.hlines(place, *line.mean.interval, colour, linewidth=10, alpha=0.3)
        axes.plot(runs, np.full(len(runs), place), ".", color=colour)
        axes.plot(line.mean.value, place, "|", color="black", markersize=14)
    axes.set_yticks(range(len(lines)), labels)
    axes.set(ylim=(len(lines) - 0.5, -0.5), xlabel=f"{comparison.metric}: runs, mean and interval")
    axes.grid(axis="x", alpha=0.3)
    return figure


def _curves_figure(groups: Sequence[Group], task: str, curve_of: CurveOf) -> Figure:
    members = [[x for x in group.experiments if x.task == task] for group in groups]
    keys = [key for key in _CURVES if any(key in x.metrics for runs in members for x in runs)]
    labels, height = _wrapped(group.label for group in groups)
    figure, legend = Figure(figsize=(11, 3 + height * len(groups) / 2), layout="constrained"), {}
    for column, key in enumerate(keys, start=1):
        axes = figure.add_subplot(1, len(keys), column)
        for place, runs in enumerate(members):
            if not (curves := [curve_of(x, key) for x in runs if key in x.metrics]):
                continue
            steps = sorted(set.intersection(*map(set, curves)))
            values = np.array([[curve[step] for step in steps] for curve in curves])
            (legend[labels[place]],) = axes.plot(steps, values.mean(0), color=f"C{place}")
            axes.fill_between(
                steps, values.min(0), values.max(0), color=f"C{place}", alpha=0.2, linewidth=0
            )
        axes.set(title=_CURVES[key], xlabel="Iteration" if key.startswith("optimize") else "Step")
        axes.grid(alpha=0.3)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2, frameon=False)
    return figure


def section(comparison: Comparison, groups: Sequence[Group], curve_of: CurveOf) -> str:
    parts = [
        f"<h1>Understudy: {escape(comparison.metric)}</h1>",
        _table(HEADINGS, (line.cells() for line in comparison.lines)),
        *(f"<p>{escape(note)}</p>" for note in comparison.notes),
    ]
    # A $ in a user's label is text, not the start of a formula.
    with rc_context({"text.parse_math": False, "svg.hashsalt": "understudy"}):
        parts.append(_image(_runs_figure(comparison), "Each group's runs, mean and interval"))
        for task in sorted({x.task for group in groups for x in group.experiments}):
            parts.append(
                f"<h2>Learning curves: {escape(task)}</h2><p>Mean and range over seeds.</p>"
            )
            parts.append(
                _image(_curves_figure(groups, task, curve_of), f"Learning curves on {task}")
            )
    runs = (
        (
            x.name,
            x.task,
            x.params.get("seed", ""),
            f"{x.metrics[comparison.metric]:.4g}",
            ", ".join(map("=".join, group.settings.items())),
        )
        for group in groups
        for x in group.experiments
    )
    parts += [
        "<h2>Runs</h2>",
        _table(("Name", "Task", "Seed", comparison.metric, "Settings"), runs),
    ]
    return "\n".join(parts)


def page(comparison: Comparison, groups: Sequence[Group], curve_of: CurveOf, *more: str) -> str:
    """`more` are the sections of other metrics."""
    return page_of("Understudy comparison", [section(comparison, groups, curve_of), *more])
