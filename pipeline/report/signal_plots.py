"""Two clips side by side as plots of their named signals, each measurement with its set-point."""

import re
from collections.abc import Mapping, Sequence

from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.names import canonical, is_called, split_unit
from ..core.task import Task
from ..evaluation.traces import signal_names, signal_values
from .page import svg

Clip = tuple[Tensor, Tensor]  # A clip is (T, ...) states and actions, as the pipeline holds them.

_MOST_PLOTS = 48
_SET_POINT = re.compile(
    r"(?<![a-z])(target|set_?point|sp|set|ref|reference|desired|goal|demand)(?![a-z])"
)
_MEASURED = re.compile(r"(?<![a-z])(pv|measured|meas|actual)(?![a-z])")


def _bare(name: str) -> str:
    return canonical(split_unit(name)[0])


def _follower(target: int, candidates: Sequence[int], values: Tensor) -> list[int]:
    """Find the column that follows a varying `target` best, if within its standard deviation."""
    if not candidates or len(values) < 2 or not values[:, target].std():
        return []
    own = values[:, candidates]
    distance, place = ((own - values[:, [target]]).abs().mean(0) / own.std(0)).min(0)
    return [candidates[int(place)]] if distance < 1 else []


def set_points(task: Task, values: Tensor) -> dict[int, int]:
    """Map measurements' columns to their set-points', given (N, signals) true values.

    By name, `level_sp` belongs to `level` or `level_pv`. A set-point whose name does not say so
    much, or an input, belongs to the column in its unit that follows it.
    """
    names, found = signal_names(task)[: task.observation_size], dict[int, int]()
    named = [place for place, name in enumerate(names) if _SET_POINT.search(_bare(name))]
    targets = list(dict.fromkeys([*named, *task.state_layout.inputs]))
    others = [x for x in range(len(names)) if x not in targets]
    for target in targets:
        stem, unit = (
            canonical(_SET_POINT.sub("", _bare(names[target]))),
            split_unit(names[target])[1],
        )
        matches = [x for x in others if canonical(_MEASURED.sub("", _bare(names[x]))) == stem]
        alike = [x for x in others if split_unit(names[x])[1] == unit and x not in found]
        if len(matches) != 1:
            is_plain = target in named and not stem and len(alike) == 1
            matches = alike if is_plain else _follower(target, alike, values)
        found |= dict.fromkeys(matches, target)
    return found


class SignalPlots:
    """Each entry of `wanted` names a plot's columns, or else a column or a pattern for plots.

    A `sample` of steps shows which measurement follows which set-point.
    """

    def __init__(
        self,
        task: Task,
        wanted: Sequence[str | Sequence[str]] | None = None,
        sample: Clip | None = None,
    ):
        self._task, self._names = task, signal_names(task)
        targets = set_points(task, signal_values(task, *sample) if sample else Tensor())
        self._set_points = set(targets.values())
        plots = [] if wanted else [[x] for x in range(len(self._names))]
        for entry in wanted or ():
            if isinstance(entry, str):
                plots += [[x] for x in self._find(entry)]
            elif entry:
                plots.append([x for name in entry for x in self._find(name)])
        # A measurement alone on its own scale can look steady while it is far from its set-point.
        joined = {x[0]: targets[x[0]] for x in plots if len(x) == 1 and x[0] in targets}
        plots = [x for x in plots if len(x) > 1 or x[0] not in joined.values()]
        plots = [[*x, joined[x[0]]] if len(x) == 1 and x[0] in joined else x for x in plots]
        if not wanted:
            plots.sort(key=len, reverse=True)
        self.plots, self._left_out = plots[:_MOST_PLOTS], len(plots[_MOST_PLOTS:])

    def _find(self, wanted: str) -> list[int]:
        names = list(enumerate(self._names))
        exact = [place for place, name in names if name == wanted]
        if found := exact or [place for place, name in names if is_called(name, wanted)]:
            return found
        raise UnderstudyError(
            f"page.signals names {wanted}, but the signals are {', '.join(self._names)}"
        )

    def _kind(self, column: int) -> str:
        if column in self._set_points:
            return "set-point"
        return "measurement" if column < self._task.observation_size else "command"

    def draw(self, clips: Mapping[str, Clip], steps: int) -> str:
        """Return SVG of two clips by title. One that is shorter than `steps` has ended."""
        from .panels import side_by_side  # Matplotlib is slow to import, and scripts need no plots.

        tables = [signal_values(self._task, *clip).numpy() for clip in clips.values()]
        rows = [
            [
                {"name": self._names[x], "kind": self._kind(x), "values": [y[:, x] for y in tables]}
                for x in columns
            ]
            for columns in self.plots
        ]
        endings = ["it ends early" if len(x) < steps else "" for x in tables]
        height = min(2.0, max(0.8, 4.1 / len(rows) - 0.25))  # A few plots fit a laptop's screen.
        figure = side_by_side(list(clips), rows, self._task.period, endings, 0, steps, height)
        if self._left_out:
            figure.text(0.005, 0.001, f"{self._left_out} more signals are not shown.", va="bottom")
        return svg(figure)
