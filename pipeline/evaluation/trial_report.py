"""A round's figure and page: predicted against real episodes, round by round."""

import base64
from collections.abc import Sequence
from html import escape

from matplotlib.figure import Figure

from ..core.files import atomic_path
from ..core.verdict import Verdict
from ..project.layout import Outputs
from .figures import save_figures
from .html import page_of
from .report_page import VERDICT_STYLE, verdict_header
from .trials import Record, score_meaning

_PANELS = {"steps": "Length in steps", "score": "Score, less for a failure"}
_MEANING = (
    "Each real episode is a dot, and a dash is what the model predicted for its policy before it "
    "was tried. In the table, the prediction is in brackets. No reward was read."
)


def _figure(record: Record) -> Figure:
    figure, episodes = Figure(figsize=(9, 3.4), layout="constrained"), record["episodes"]
    groups = list(dict.fromkeys((x["round"], x["policy"]) for x in episodes))
    for axes, (key, title) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        places = [groups.index((x["round"], x["policy"])) for x in episodes]
        axes.plot(places, [x[key] for x in episodes], "C0o", alpha=0.5, label="Real")
        known = {i: record["expected"][x][key] for i, (_, x) in enumerate(groups) if x}
        axes.plot(list(known), list(known.values()), "C1_", markersize=18, label="Predicted")
        labels = [f"{number}: {policy or 'unknown'}" for number, policy in groups]
        axes.set_xticks(range(len(groups)), labels, rotation=35, horizontalalignment="right")
        axes.set(title=title, xlabel="Round and policy")
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    figure.axes[0].legend()
    return figure


def write_report(
    outputs: Outputs, record: Record, table: Sequence[Sequence[str]], verdict: Verdict
) -> None:
    save_figures({"trials": _figure(record)}, outputs.plots)
    picture = base64.b64encode((outputs.plots / "trials.png").read_bytes()).decode()
    rows = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for place, row in enumerate(table)
        for tag in ["td" if place else "th"]
    )
    parts = [
        verdict_header(verdict),
        f"<h2>Predicted against real episodes</h2><p>{_MEANING} {score_meaning(record)}</p>",
        f'<img alt="Predicted against real episodes" src="data:image/png;base64,{picture}">',
        f"<table>{''.join(rows)}</table>",
    ]
    with atomic_path(outputs.page) as partial:
        partial.write_text(page_of("Understudy trials", parts, VERDICT_STYLE), "utf-8")
