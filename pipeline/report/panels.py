"""Grids of charts. Their margins are fixed, since fitting them would double the drawing time."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from numpy.typing import ArrayLike, NDArray

from .page import plain

# A line has a `name`, a `kind`, and `values` for each side. The lines of a row share a chart.
Row = Sequence[Mapping[str, Any]]
WIDTH = 12.5  # This many inches show at their true size in a laptop's browser.
BLUE, ORANGE, GREEN, PINK, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b0b0b0"
_COLOURS = BLUE, ORANGE, GREEN, PINK, "#e69f00", "#56b4e9"
_KINDS: dict[str, dict[str, Any]] = {
    "measurement": {},
    "command": {"drawstyle": "steps-post"},
    "set-point": {"drawstyle": "steps-post", "linestyle": "--", "color": "black"},
    "limit": {"linestyle": ":", "color": "#cc0000"},
}
_MOST_STROKES, _ROWS_ON_SCREEN = 60, 4
_SIDE, _LINE_HEIGHT = 4.5, 0.17  # in inches


def wrapped(text: str, width: int, lines: int = 4) -> str:
    """Wrap a text. A long one loses its middle, since names often differ at their ends."""
    wide = sum(east_asian_width(x) in "WF" for x in text)  # Each takes the room of two.
    width -= min(wide, width // 2)
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts = [*parts[: lines - 1], f"…{text[1 - width :]}"]
    return "\n".join(map(plain, parts))


def time_axis(period: float | None, steps: int) -> tuple[float, str]:
    """Return a step's length in a time unit that suits this many steps, and the axis's title."""
    if not period:
        return 1.0, "Time [steps]"
    units = (("h", 3600), ("min", 60))
    name, seconds = next((x for x in units if period * steps >= 10 * x[1]), ("s", 1))
    return period / seconds, f"Time [{name}]"


def band_steps(sides: Sequence[ArrayLike]) -> int:
    """Return over how many steps to draw a range, or 0 if no side's line would fill a solid block.

    All sides are drawn alike, since a band looks calmer than a line.
    """
    lines = [np.asarray(x, float) for x in sides]
    span, steps = np.ptp(np.concatenate(lines)) or 1, max(map(len, lines))
    # This counts how often the busiest line crosses the chart from top to bottom.
    strokes = max(np.abs(np.diff(x)).sum() for x in lines) / span
    return math.ceil(5 * steps / strokes) if strokes > _MOST_STROKES else 0


def _line(axes: Axes, times: NDArray[Any], values: Any, band: int, **style: Any) -> Line2D:
    """Plot the values, or their mean and range over every `band` steps if that is not 0."""
    if band and len(values) > 2 * band:
        firsts = np.arange(0, len(values) - band + 1, band)
        edges = np.append(times[firsts], times[-1])
        low, high = (x.reduceat(values, firsts) for x in (np.minimum, np.maximum))
        axes.stairs(high, edges, baseline=low, fill=True, color=style["color"], alpha=0.2)
        values = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))
        times, style["drawstyle"] = (edges[1:] + edges[:-1]) / 2, "default"
    marker = "." if len(values) == 1 else None
    return axes.plot(times, values, linewidth=1.3, marker=marker, **style)[0]


def _chart(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add a chart, whose place is given in inches from the figure's top left corner."""
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, 1 - (top + height) / up, width / across, height / up))
    axes.tick_params(labelsize=9)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    axes.use_sticky_edges = False
    # With a place of its own, a title does not have to measure the ticks.
    axes.xaxis.set_label_coords(0.5, -0.27 / height)
    axes.yaxis.set_label_coords(-0.58 / width, 0.5)
    axes.set_title("", y=1)
    for axis, most in ((axes.xaxis, round(1.4 * width)), (axes.yaxis, 3 + (height > 1.5))):
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    return axes


def grid(
    count: int, columns: int = 3, width: float = WIDTH / 3, height: float = 2.7
) -> tuple[Figure, list[Axes]]:
    """Lay out charts in cells of this size, with room for a title and for those of both axes."""
    figure = Figure(figsize=(width * columns, height * max(1, -(-count // columns))))
    corners = ((x % columns * width + 0.85, x // columns * height + 0.35) for x in range(count))
    return figure, [_chart(figure, *corner, width - 1, height - 1.05) for corner in corners]


def side_by_side(
    titles: Sequence[str],
    rows: Sequence[Row],
    period: float | None,
    endings: Sequence[str] = ("", ""),
    first_step: int = 0,
    steps: int = 0,
    row_height: float = 1.25,
) -> Figure:
    """Draw two episodes against time. Both sides of a row have one scale.

    The time axis spans at least `steps`. An episode's ending is written in the time after it.
    """
    lengths = [len(x) for x in rows[0][0]["values"]]
    steps = max(steps, *lengths, 2)
    pace, time_title = time_axis(period, first_step + steps)
    names = [[wrapped(line["name"], 19) for line in row] for row in rows]
    needed = (_LINE_HEIGHT * sum(x.count("\n") + 1.4 for x in own) for own in names)
    heights, gap = [max(row_height, x) for x in needed], 0.25
    figure, top = Figure(figsize=(WIDTH, sum(heights) + gap * len(rows) + 0.7)), 0.35
    for place, (row, height) in enumerate(zip(rows, heights, strict=True)):
        values = np.concatenate([x for line in row for x in line["values"]])
        # Large values with a small range, such as a map's, need the room of many digits.
        room = 1.0 if np.abs(values).max() > 1000 * (np.ptp(values) or np.inf) else 0.62
        pair = [_chart(figure, left, top, _SIDE, height) for left in (2.8, 7.75)]
        pair[1].sharey(pair[0])
        pair[1].tick_params(labelleft=False)
        pair[0].yaxis.set_major_formatter(ScalarFormatter(useOffset=False))
        pair[0].ticklabel_format(axis="y", scilimits=(-4, 9))
        for side, axes in enumerate(pair):
            times = (first_step + np.arange(lengths[side])) * pace
            styles = ({"color": _COLOURS[i % 6]} | _KINDS[x["kind"]] for i, x in enumerate(row))
            handles = [
                _line(axes, times, line["values"][side], band_steps(line["values"]), **style)
                for line, style in zip(row, styles, strict=True)
            ]
            axes.set_xlim(first_step * pace, end := (first_step + steps - 1) * pace)
            if lengths[side] < steps:
                axes.axvspan(times[-1], end, color="#000000", alpha=0.12, linewidth=0)
            if place == 0:
                ending = f" ({endings[side]})" if endings[side] else ""
                axes.set_title(plain(titles[side] + ending), y=1, fontsize=11, fontweight="bold")
            if place == len(rows) - 1:
                axes.set_xlabel(time_title)
            elif place % _ROWS_ON_SCREEN != _ROWS_ON_SCREEN - 1:
                axes.tick_params(labelbottom=False)
        pair[0].legend(
            handles,
            names[place],
            loc="center right",
            bbox_to_anchor=(-room / _SIDE, 0.5),
            borderaxespad=0,
            frameon=False,
            fontsize=9,
            handlelength=1.5,
        )
        top += height + gap
    return figure
