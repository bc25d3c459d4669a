"""A MILO run as one HTML page that needs nothing else.

Its charts are plain SVG, since Matplotlib would add seconds to a run for some sixty of them.
"""

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from ..core.files import atomic_path, read_json, read_record
from ..core.verdict import Verdict
from ..project import layout
from ..project.layout import Outputs
from .html import page_of

_SECTIONS = {
    "predictions": (
        "The model against held-out logs",
        "Each member of the model starts at the first state of an episode that it has not learned "
        "from, and replays that episode's actions. The horizontal axis counts steps.",
    ),
    "states": (
        "Where the expert lies against the logs",
        "How often each value occurs. Where the expert or the policy goes and the logs do not, the "
        "model has to guess.",
    ),
    "episodes": (
        "The policy's imagined episodes beside the expert's",
        "The policy plays in the model, not on the system. The horizontal axis counts steps. If "
        "the expert's data is isolated pairs, its lines are their lowest and highest value.",
    ),
    "actions": (
        "The policy's actions against the logs' range",
        "How often each action occurs. The policy's come from its imagined episodes.",
    ),
}
VERDICT_STYLE = """
.trusted { border-color: #009e73 } .doubtful { border-color: #e69f00 }
.untrusted { border-color: #c00 }
header { border-left-width: .5rem; border-left-style: solid; padding-left: 1rem }
"""
_STYLE = """
.logs { color: #555 } .model { color: #cc79a7 }
.expert { color: #d55e00 } .policy { color: #0072b2 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)); gap: 1rem }
figure { margin: 0 } figcaption { overflow-wrap: anywhere } text { font-size: 10px; fill: #444 }
polyline { fill: none; stroke: currentColor; stroke-width: 1.3 } rect { fill: none; stroke: #ddd }
"""
_LEFT, _WIDTH, _HEIGHT = 50, 190, 110


def _chart(name: str, lines: Sequence[tuple[str, Sequence[Sequence[float]]]]) -> str:
    xs, ys = zip(*(point for _, points in lines for point in points), strict=True)
    (left, right), (low, high) = (min(xs), max(xs)), (min(ys), max(ys))
    across, up = _WIDTH / (right - left or 1), _HEIGHT / (high - low or 1)
    shapes = [f'<rect x="{_LEFT}" width="{_WIDTH}" height="{_HEIGHT}"/>']
    for label, points in lines:
        path = " ".join(
            f"{_LEFT + (x - left) * across:.1f},{_HEIGHT - (y - low) * up:.1f}" for x, y in points
        )
        shapes.append(f'<polyline class="{escape(label)}" points="{path}"/>')
    for value, x, y, anchor in (
        (high, _LEFT - 3, 8, "end"),
        (low, _LEFT - 3, _HEIGHT, "end"),
        (left, _LEFT, _HEIGHT + 12, "start"),
        (right, _LEFT + _WIDTH, _HEIGHT + 12, "end"),
    ):
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="{anchor}">{value:z.4g}</text>')
    box = f"0 -2 {_LEFT + _WIDTH + 2} {_HEIGHT + 18}"
    picture = f'<svg role="img" aria-label="{escape(name)}" viewBox="{box}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{escape(name)}</figcaption>{picture}</figure>"


def _section(title: str, meaning: str, charts: Sequence[Mapping[str, Any]]) -> str:
    labels = dict.fromkeys(escape(label) for label, _ in charts[0]["lines"])
    legend = " ".join(f'<b class="{x}">&#9473; {x}</b>' for x in labels)
    grid = f'<div class="charts">{"".join(_chart(**x) for x in charts)}</div>'
    return f"<section><h2>{title}</h2><p>{meaning}</p><p>{legend}</p>{grid}</section>"


_QUOTED, _AS_CODE = re.compile("`([^`]+)`"), r"<code>\1</code>"


def verdict_header(verdict: Verdict) -> str:
    level = escape(verdict.level)
    reasons, advice = (
        "".join(f"<li>{_QUOTED.sub(_AS_CODE, escape(x))}</li>" for x in items)
        for items in (verdict.reasons, verdict.advice)
    )
    return (
        f'<header class="{level}"><h1>Verdict: {level}</h1><ul>{reasons}</ul>'
        f"<b>What to do next</b><ul>{advice}</ul></header>"
    )


def write_report_page(outputs: Outputs) -> None:
    if not (path := outputs.root / layout.TRACES).exists():  # Earlier releases' runs have none.
        return
    traces, verdict = read_record(path), read_json(outputs.metrics).get("verdict")
    parts = [verdict_header(Verdict(**verdict))] if verdict else []
    parts += [_section(*words, traces[key]) for key, words in _SECTIONS.items()]
    with atomic_path(outputs.page) as partial:
        partial.write_text(page_of("Understudy report", parts, VERDICT_STYLE + _STYLE), "utf-8")
