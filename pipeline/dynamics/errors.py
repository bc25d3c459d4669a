"""How far the model drifts from held-out episodes when it replays their actions."""

from typing import Protocol

import torch
from torch import Tensor

from ..core.seeds import random_subset
from ..core.types import Demonstrations, Metrics, Transitions
from ..nets.normaliser import Normaliser
from .ensemble import Ensemble
from .history import as_keyword, history_of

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
    history = history_of(model)
    past = history.before(data)[rows].expand(model.members, -1, -1)
    curve: list[Metrics] = []
    while len(rows) and len(curve) < MAX_HORIZON:
        before, actions = states, data.actions[rows].expand(model.members, -1, -1)
        states = model.advance(before, actions, **as_keyword(past))
        past = history.after(past, states - before, actions)
        point: Metrics = {"step": len(curve) + 1}
        for name, guess in (("model", states), ("no_change", first)):
            errors = model.observations.rescale(guess - data.next_observations[rows])
            capped = errors.abs().nan_to_num(_ERROR_CAP).clamp(max=_ERROR_CAP)
            point[name] = float(capped.square().mean().sqrt())
        curve.append(point)
        going = ~ended[rows]
        rows, first, states = rows[going] + 1, first[going], states[:, going]
        past = past[:, going]
    return curve


def one_step_error(model: Ensemble, steps: Transitions | Demonstrations) -> float:
    """As a share of the error of predicting no change.

    Each member is judged on its own fold of the steps, which is what it leaves out of the expert's.
    """
    fold = len(steps) // model.members
    rows = torch.arange(model.members * fold, device=steps.actions.device).view(model.members, fold)
    rows = rows[:, :: fold // _WINDOWS + 1]
    past, steps = model.history.before(steps)[rows], steps[rows]
    predicted = model.advance(steps.observations, steps.actions, past=past)
    missed, moved = (
        model.changes.rescale(x - steps.next_observations).norm(dim=-1)
        for x in (predicted, steps.observations)
    )
    return float(missed.mean() / moved.mean().clamp(min=1e-9))
