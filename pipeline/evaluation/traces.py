"""The lines of a run's report page: for each column, a chart of named lines of [x, y] points."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.types import Transitions
from ..dynamics.errors import Replay, Stepper, window_of

Chart = dict[str, Any]
MOST_CHARTS = 48  # in a section
_REPLAYED_STEPS, _BINS, _HISTOGRAM_ROWS = 50, 24, 50_000


def _points(xs: Sequence[float], ys: Tensor) -> list[list[float]]:
    return [
        [float(f"{x:.6g}"), float(f"{y:.6g}")]
        for x, y, is_finite in zip(xs, ys.tolist(), ys.isfinite().tolist(), strict=True)
        if is_finite
    ]


def over_time(names: Sequence[str], episodes: Sequence[tuple[str, Tensor]]) -> list[Chart]:
    """Each episode is a label and (steps, columns)."""
    return [
        {"name": name, "lines": [(k, _points(range(len(x)), x[:, i])) for k, x in episodes]}
        for i, name in enumerate(names[:MOST_CHARTS])
    ]


def histograms(names: Sequence[str], samples: Mapping[str, Tensor]) -> list[Chart]:
    """Each sample is (rows, columns). They share their bins, and each peaks at 1."""
    rows = {
        k: x[:: len(x) // _HISTOGRAM_ROWS + 1].double() for k, x in samples.items() if x.numel()
    }
    charts: list[Chart] = []
    for i, name in enumerate(names[:MOST_CHARTS]):
        edges = torch.cat([x[:, i] for x in rows.values()]).histogram(_BINS).bin_edges
        counts = {k: x[:, i].histogram(edges).hist for k, x in rows.items()}
        corners = edges.repeat_interleave(2)[1:-1].tolist()
        lines = [(k, _points(corners, x.repeat_interleave(2) / x.max())) for k, x in counts.items()]
        charts.append({"name": name, "lines": lines})
    return charts


def _longest_episode(ended: Tensor) -> slice:
    stops = torch.cat([ended[:-1].nonzero()[:, 0] + 1, torch.tensor([len(ended)])])
    lengths = stops.diff(prepend=stops.new_zeros(1))
    return slice(int((stops - lengths)[lengths.argmax()]), int(stops[lengths.argmax()]))


def replayed(model: Stepper, holdout: Transitions) -> list[tuple[str, Tensor]]:
    """A held-out episode, and each member's prediction from its first state and its actions."""
    steps = holdout[_longest_episode(holdout.ended)][:_REPLAYED_STEPS]
    window, replay = window_of(model), Replay(model, steps, torch.tensor([0]))
    states = [replay.states, *(replay.advance() for _ in range(len(steps)))]
    logged = torch.cat([steps.observations[:1], steps.next_observations])
    lines = [*(("model", x) for x in torch.cat(states, 1)), ("logs", logged)]
    return [(name, window.observations(x)) for name, x in lines]
