"""The page of shadow mode: drift first, and then where the policy would have acted differently."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ..offline.shadow.compare import Trace
from ..offline.shadow.evaluation import Evaluation
from .page import plain, write_page

_STYLES = {
    "Measured": {"color": "#222222"},
    "Set-point": {"color": "#009e73", "linestyle": "--", "drawstyle": "steps-post"},
    "Recorded": {"color": "#888888", "drawstyle": "steps-post"},
    "Policy": {"color": "#0072b2", "drawstyle": "steps-post"},
}


def _figure(trace: Trace, unit: str, is_marked: bool) -> Figure:
    figure = Figure(figsize=(11, 0.5 + 1.4 * len(trace.panels)), layout="constrained")
    panels = figure.subplots(len(trace.panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, lines) in zip(panels, trace.panels.items(), strict=True):
        for name, values in lines.items():
            axes.plot(trace.times, values, label=name, linewidth=1.2, **_STYLES[name])
        if is_marked:
            axes.axvspan(*trace.span, color="#e69f00", alpha=0.15, linewidth=0)
        axes.set_ylabel(plain(title), wrap=True)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    panels[-1].set_xlabel(f"Time [{unit}]")
    return figure


def write_shadow_page(
    path: Path, evaluation: Evaluation, traces: Sequence[Trace], run: str, files: Sequence[str]
) -> None:
    is_marked = bool(evaluation.differences)
    charts = [(x.name, _figure(x, evaluation.time_unit, is_marked)) for x in traces]
    write_page(path, "shadow.html", found=evaluation, charts=charts, run=run, files=files)
