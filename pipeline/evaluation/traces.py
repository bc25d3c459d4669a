"""Episodes as named signals in the user's units, ready to be stored and drawn."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.names import column_names
from ..core.task import Task

Chart = dict[str, Any]  # It has a `name`, and `lines` that are each a label and [x, y] points.
_BINS, _HISTOGRAM_ROWS = 24, 50_000


def signal_names(task: Task) -> list[str]:
    """Name the observations and then the commands. A choice among actions is one command."""
    return [
        *column_names(task.observation_parts, task.observation_size, "observation"),
        *column_names(task.action_parts, 1 if task.is_discrete else task.action_size, "action"),
    ]


def as_given(actions: Tensor, task: Task) -> Tensor:
    """Turn each one-hot row into the number of its choice. Continuous commands stay as they are."""
    if not task.is_discrete or not actions.shape[-1]:
        return actions
    return actions.new_tensor(task.discrete_actions)[actions.argmax(-1, keepdim=True)]


def signal_values(task: Task, states: Tensor, actions: Tensor) -> Tensor:
    """Return (N, signals) true values, from states and actions as the pipeline holds them."""
    observations = task.centring.restored(task.state_layout.observations(states.cpu()))
    return torch.cat([observations.double(), as_given(actions.cpu(), task).double()], -1)


def listed(values: Tensor) -> list[float]:
    """Keep the digits that show a ten-thousandth of their range."""
    span = float(values.max() - values.min() or values.abs().max() or 1)
    return [round(x, 4 - math.floor(math.log10(span))) for x in values.tolist()]


def points(xs: Tensor, ys: Tensor) -> list[tuple[float, float]]:
    return list(zip(listed(xs), listed(ys), strict=True))


def histograms(names: Sequence[str], samples: Mapping[str, Tensor]) -> list[Chart]:
    """Chart each column of some (rows, columns) samples. They share bins, and each peaks at 1."""
    rows = {
        k: x[:: len(x) // _HISTOGRAM_ROWS + 1].double() for k, x in samples.items() if x.numel()
    }
    charts: list[Chart] = []
    for i, name in enumerate(names):
        edges = torch.cat([x[:, i] for x in rows.values()]).histogram(_BINS).bin_edges
        counts = {k: x[:, i].histogram(edges).hist for k, x in rows.items()}
        corners = edges.repeat_interleave(2)[1:-1]
        lines = [(k, points(corners, x.repeat_interleave(2) / x.max())) for k, x in counts.items()]
        charts.append({"name": name, "lines": lines})
    return charts
