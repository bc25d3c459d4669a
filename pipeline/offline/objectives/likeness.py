"""How far states lie from the expert's."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...core.task import Task
from ...core.types import Transitions, thinned
from ...maths.kernels import distances_to_nearest
from .aims import Aims, soft_abs
from .reading import follows

_EXPERT_ROWS = 256
_SMALLEST_VARIANCE = 1e-4  # in any direction, relative to the columns' own


class Likeness:
    """The distance from the nearest expert state, in standard deviations of the logs.

    Tracked columns count by their errors, and others that follow an input do not count. So
    following one set-point looks like following any other.
    """

    def __init__(self, aims: Aims, task: Task, logs: Transitions, expert: Transitions):
        self._aims, self._window = aims, task.state_layout
        given = sorted({*self._window.input_columns, *aims.set_points})
        present = logs.observations[:, : self._window.present_size]
        self._counts = ~follows(present, present[:, given])[1]
        self._counts[[*given, *aims.tracked]] = False
        self._scale = torch.ones_like(present[0, 0])
        spreads = self._points(logs.observations).std(0)
        self._scale = spreads.reciprocal().nan_to_num(posinf=0) / len(spreads) ** 0.5
        self._anchors = self._points(thinned(expert, _EXPERT_ROWS).observations)

    def _points(self, states: Tensor) -> Tensor:
        errors = self._aims.errors(self._window.observations(states))
        present = states[..., : self._window.present_size]
        return torch.cat([errors, present[..., self._counts]], -1) * self._scale

    def __call__(self, steps: Transitions) -> Tensor:
        return soft_abs(distances_to_nearest(self._points(steps.next_observations), self._anchors))


class ExpertStates:
    """The Mahalanobis distance from the expert's states.

    It is strict in just the directions that the expert keeps small, such as the gap to a set-point.
    The reward's kernel is as wide in every direction, and barely sees those.
    """

    def __init__(self, states: Tensor, scale: Callable[[Tensor], Tensor]):
        self._scale, rows = scale, scale(states).double()
        self._centre = rows.mean(0)
        covariance = rows.T.cov(correction=min(1, len(rows) - 1))
        variances, directions = torch.linalg.eigh(torch.atleast_2d(covariance))
        self._whiten = directions / (variances.clamp(min=0) + _SMALLEST_VARIANCE).sqrt()
        self._usual = self._lengths(states).mean().clamp(min=1e-9)

    def _lengths(self, states: Tensor) -> Tensor:
        lengths: Tensor = ((self._scale(states).double() - self._centre) @ self._whiten).norm(
            dim=-1
        )
        return lengths

    def distances(self, states: Tensor) -> Tensor:
        """Return the distances, scaled so that those of the expert's own states average 1."""
        return (self._lengths(states) / self._usual).float()
