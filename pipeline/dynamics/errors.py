"""How far the model drifts from held-out episodes when it replays their actions."""

from typing import Protocol

import torch
from torch import Tensor

from ..core.seeds import random_rows, random_subset
from ..core.types import Demonstrations, Metrics, Transitions
from ..core.window import Window
from ..nets.normaliser import Normaliser
from .ensemble import Ensemble
from .history import as_keyword, history_of

MAX_HORIZON = 20
_WINDOWS, _LASTING_STEPS = 2048, 100
# Standardised errors are capped, so that one diverged window cannot make the mean infinite.
_ERROR_CAP = 100.0


class Stepper(Protocol):
    observations: Normaliser

    @property
    def members(self) -> int: ...

    def advance(self, observations: Tensor, actions: Tensor) -> Tensor: ...


def window_of(model: Stepper) -> Window:
    return getattr(model, "window", None) or Window(len(model.observations.scale), 0)


class Replay:
    """Each member goes on from some recorded rows, under the recorded actions and inputs."""

    def __init__(self, model: Stepper, data: Transitions, rows: Tensor):
        self._model, self._data, self.rows = model, data, rows
        self._window, self._history = window_of(model), history_of(model)
        self.states = data.observations[rows].expand(model.members, -1, -1)
        self._past = self._history.before(data)[rows].expand(model.members, -1, -1)

    def advance(self) -> Tensor:
        window, before, steps = self._window, self.states, self._data[self.rows]
        actions = steps.actions.expand(self._model.members, -1, -1)
        successors = self._model.advance(before, actions, **as_keyword(self._past))
        successors = window.with_inputs(successors, window.inputs_of(steps.next_observations))
        self.states, self.rows = window.after(before, actions, successors), self.rows + 1
        self._past = self._history.after(self._past, self.states - before, actions)
        return self.states

    def keep(self, going: Tensor) -> None:
        self.rows, self.states = self.rows[going], self.states[:, going]
        self._past = self._past[:, going]


def open_loop_errors(
    model: Stepper, data: Transitions, generator: torch.Generator
) -> list[Metrics]:
    """Root mean squared error per horizon, in observation standard deviations.

    `no_change` is the error of predicting that the first observation stays.
    """
    replay = Replay(model, data, random_subset(len(data), _WINDOWS, generator))
    first, ended, window = replay.states[0], data.ended, window_of(model)
    predicted = [x for x in range(window.present_size) if x not in window.input_columns]
    curve: list[Metrics] = []
    while len(rows := replay.rows) and len(curve) < MAX_HORIZON:
        point: Metrics = {"step": len(curve) + 1}
        for name, guess in (("model", replay.advance()), ("no_change", first)):
            errors = model.observations.rescale(guess - data.next_observations[rows])
            capped = errors[..., predicted].abs().nan_to_num(_ERROR_CAP).clamp(max=_ERROR_CAP)
            point[name] = float(capped.square().mean().sqrt())
        curve.append(point)
        replay.keep(going := ~ended[rows])
        first = first[going]
    return curve


def one_step_error(model: Ensemble, steps: Transitions | Demonstrations) -> tuple[float, float]:
    """Return the mean one-step error of the model, and that of predicting no change.

    Each member is judged on its own fold of the steps, which is what it leaves out of the expert's.
    """
    fold = len(steps) // model.members
    rows = torch.arange(model.members * fold, device=steps.actions.device).view(model.members, fold)
    rows = rows[:, :: fold // _WINDOWS + 1]
    past, steps = model.history.before(steps)[rows], steps[rows]
    predicted = model.advance(steps.observations, steps.actions, past=past)
    window = model.window
    before, after = map(window.observations, (steps.observations, steps.next_observations))
    scale, columns = model.changes, window.predicted
    if model.has_linear_part:  # Then that scale is of what a linear model leaves, perhaps nothing.
        scale = Normaliser(0).set(0 * scale.scale, model.observations.scale[: len(scale.scale)])
    missed, moved = (
        scale.rescale(window.change(x, after))[..., columns].norm(dim=-1)
        for x in (predicted, before)
    )
    return float(missed.mean()), float(moved.mean().clamp(min=1e-9))


def replayed_errors(
    model: Ensemble, steps: Transitions, drift: float, noise: float, generator: torch.Generator
) -> Tensor:
    """Mix `drift` times the one-step errors' running mean with `noise` times single errors.

    The second half is the first with the other sign, so they favour no direction.
    """
    window, past = model.window, model.history.before(steps)
    predicted = model.advance(steps.observations, steps.actions, past=past).mean(0)
    errors = window.change(predicted, window.observations(steps.next_observations))
    means = errors.unfold(0, min(_LASTING_STEPS, len(errors)), 1).mean(-1)
    first, second = errors[random_rows(len(errors), (2, len(means)), generator)]
    # The difference of two errors has no bias, and twice the variance.
    mixed = drift * means + noise * (first - second) / 2**0.5
    return torch.cat([mixed, -mixed])
