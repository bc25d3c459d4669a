"""Clips side by side as plots of their named signals, in SVG, so that any script's names show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.names import column_names, is_called
from ..core.task import Task

Clip = tuple[Tensor, Tensor]  # (T, ...) states and actions, as the pipeline holds them

_MOST_PLOTS = 48
_WIDTH, _TICKS, _GAP, _LINE = 450, 62, 12, 20  # The first is a clip's, with its ticks.
_COLOURS = ("#2b83d6", "#e8710a", "#2ca25f", "#c74fc0", "#d6372b", "#999")
_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#222}.tick{font-size:11px;fill:#777}"
    "rect{fill:#8881;stroke:#8886}.ended{fill:#0007}line{stroke:#888;stroke-dasharray:3}"
    "polyline{fill:none;stroke-width:1.6;stroke-linejoin:round;stroke-linecap:round}"
    "@media(prefers-color-scheme:dark){text{fill:#eee}.tick{fill:#aaa}}"
)


def _plain(text: str) -> str:
    """XML has no place for control characters."""
    return escape("".join(x if x.isprintable() else " " for x in text))


def _text(x: float, y: float, content: str, anchor: str = "start", kind: str = "name") -> str:
    return f'<text x="{x}" y="{y:.0f}" text-anchor="{anchor}" class="{kind}">{content}</text>'


def _ticks(low: float, high: float) -> tuple[str, str]:
    """With enough digits to show a tenth of the range between them."""
    ratio = max(-low, high) / (high - low) if high > low else 1.0
    digits = min(9, max(3, math.ceil(math.log10(ratio)) + 2))
    return f"{low:.{digits}g}", f"{high:.{digits}g}"


class SignalPlots:
    """Each entry of `wanted` names a plot's columns, or else a column or a pattern for plots."""

    def __init__(self, task: Task, wanted: Sequence[str | Sequence[str]] | None = None):
        self._task, actions = task, 1 if task.is_discrete else task.action_size
        self._names = [
            *column_names(task.observation_parts, task.observation_size, "observation"),
            *column_names(task.action_parts, actions, "action"),
        ]
        self._plots = [] if wanted else [[x] for x in range(len(self._names))]
        for entry in wanted or ():
            if isinstance(entry, str):
                self._plots += [[x] for x in self._find(entry)]
            elif entry:
                self._plots.append([x for name in entry for x in self._find(name)])
        self.left_out = max(0, len(self._plots) - _MOST_PLOTS)
        del self._plots[_MOST_PLOTS:]

    def _find(self, wanted: str) -> list[int]:
        names = list(enumerate(self._names))
        exact = [place for place, name in names if name == wanted]
        if found := exact or [place for place, name in names if is_called(name, wanted)]:
            return found
        raise UnderstudyError(
            f"page.signals names {wanted}, but the signals are {', '.join(self._names)}"
        )

    def _true_values(self, states: Tensor, actions: Tensor) -> Tensor:
        task = self._task
        if task.first_action is not None:
            choices = task.choices or range(task.first_action, task.first_action + task.action_size)
            actions = torch.tensor(choices)[actions.argmax(-1, keepdim=True)]
        observations = task.centring.restored(task.state_layout.observations(states))
        return torch.cat([observations.double(), actions.double()], -1)

    def _row(self, tables: list[Tensor], names: list[str], steps: int, size: int) -> Iterator[str]:
        """One plot for each clip, all on one scale."""
        low, high = (float(x) for x in torch.cat(tables).aminmax())
        colours = [_COLOURS[place % len(_COLOURS)] for place in range(len(names))]
        legend = " ".join(
            f'<tspan fill="{colour}">■</tspan> {_plain(name)}'
            for name, colour in zip(names, colours, strict=True)
        )
        width, ticks = _WIDTH - _TICKS - _GAP, _ticks(low, high)

        def level(value: float) -> float:
            return 3 + (size - 6) * ((high - value) / (high - low) if high > low else 0.5)

        for side, table in enumerate(tables):
            yield f'<g transform="translate({side * _WIDTH + _TICKS})">{_text(0, -5, legend)}'
            yield f'<rect width="{width}" height="{size}"/>'
            for value, tick in dict(zip((low, high), ticks, strict=True)).items():
                yield _text(-4, level(value) + 4, tick, "end", "tick")
            if low < 0 < high:
                yield f'<line x2="{width}" y1="{level(0):.1f}" y2="{level(0):.1f}"/>'
            times = [width * step / max(1, steps - 1) for step in range(len(table))]
            if len(table) < steps:
                place = f'x="{times[-1]:.1f}" width="{width - times[-1]:.1f}"'
                yield f'<rect class="ended" {place} height="{size}"/>'
            for values, colour in zip(table.T.tolist(), colours, strict=True):
                points = [f"{x:.1f},{level(y):.1f}" for x, y in zip(times, values, strict=True)]
                # The first point is repeated, so that a clip of one step shows as a dot.
                yield f'<polyline stroke="{colour}" points="{" ".join([points[0], *points])}"/>'
            yield "</g>"

    def draw(self, clips: Mapping[str, Clip], steps: int) -> str:
        """By title. One that is shorter than `steps` has ended, and the rest of it is dark."""
        tables = [self._true_values(*(x.cpu() for x in clip)) for clip in clips.values()]
        size = min(160, max(44, 440 // max(1, len(self._plots)) - _LINE))
        period, width = self._task.period, _WIDTH * len(clips)
        span = f"{steps * period:.3g} s" if period else f"{steps} steps"
        parts = [
            _text((side + 0.5) * _WIDTH + _TICKS / 2, 16, _plain(f"{title} ({span})"), "middle")
            for side, title in enumerate(clips)
        ]
        top = _LINE
        for columns in self._plots:
            names = [self._names[x] for x in columns]
            row = "".join(self._row([x[:, columns] for x in tables], names, steps, size))
            parts.append(f'<g transform="translate(0 {top + _LINE})">{row}</g>')
            top += _LINE + size
        if self.left_out:
            top += _LINE
            parts.append(_text(_TICKS, top, f"{self.left_out} more signals are not shown."))
        shape = f'width="{width}" height="{top + _GAP}" viewBox="0 0 {width} {top + _GAP}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {shape}><style>{_STYLE}</style>'
            f"{''.join(parts)}</svg>\n"
        )
