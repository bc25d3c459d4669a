"""How far the model drifts from held-out episodes when it replays their actions."""

from typing import Protocol

import torch
from torch import Tensor

from ..core.seeds import random_subset
from ..core.types import Metrics, Transitions
from ..nets.normaliser import Normaliser

MAX_HORIZON = 20
_WINDOWS = 2048
# Standardised errors are capped, so that one diverged window cannot make the mean infinite.
_ERROR_CAP = 100.0


class Stepper(Protocol):
    observations: Normaliser

    @property
    def members(self) -> int: ...

    def advance(self, observations: Tensor, actions: Tensor) -> Tensor: ...


def open_loop_errors(
    model: Stepper, data: Transitions, generator: torch.Generator
) -> list[Metrics]:
    """Root mean squared error per horizon, in observation standard deviations.

    `no_change` is the error of predicting that the first observation stays.
    """
    rows = random_subset(len(data), _WINDOWS, generator)
    first, ended = data.observations[rows], data.ended
    states = first.expand(model.members, -1, -1)
    curve: list[Metrics] = []
    while len(rows) and len(curve) < MAX_HORIZON:
        states = model.advance(states, data.actions[rows].expand(model.members, -1, -1))
        point: Metrics = {"step": len(curve) + 1}
        for name, guess in (("model", states), ("no_change", first)):
            errors = model.observations.rescale(guess - data.next_observations[rows])
            capped = errors.abs().nan_to_num(_ERROR_CAP).clamp(max=_ERROR_CAP)
            point[name] = float(capped.square().mean().sqrt())
        curve.append(point)
        going = ~ended[rows]
        rows, first, states = rows[going] + 1, first[going], states[:, going]
    return curve
