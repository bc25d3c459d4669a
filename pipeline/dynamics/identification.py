"""What small models of the logs show before training: the past that matters, and the delay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.types import Transitions
from ..core.window import Window
from ..nets.fit import Fit
from ..nets.mlp import MLP
from ..nets.normaliser import Normaliser
from ..nets.soap import SOAP

LONGEST_HISTORY = 24
_WIDEST, _ROWS_PER_COLUMN = 600, 10
# Errors are shares of the typical change in a step. These were set on seed 100 of the benchmarks,
# where a past lowers the error of a fully observed gait by up to 0.05, or by 0.18 in one column.
_MEAN_GAIN, _COLUMN_GAIN = 0.1, 0.3
_NEARLY_BEST, _NEGLIGIBLE = 1.02, 0.005
_PROBE_STEPS, _PROBE_BATCH = 300, 512
_MOST_OF_THE_EFFECT = 0.9


@dataclass(frozen=True)
class Findings:
    history: int  # steps; 0 unless a past clearly helps
    delay: int | None  # steps until an action shows; None if the logs show no effect of any
    error_without: float  # on held-out steps, with no past
    error_with: float  # and with that history
    unexplained_actions: float  # the largest share of an action's variance that is no feedback


def longest_history(window: Window, rows: int) -> int:
    """Return the longest history that can be tested with this many rows."""
    width = min(_WIDEST, rows // _ROWS_PER_COLUMN) - window.state_size - window.action_size
    return max(0, min(LONGEST_HISTORY, width // window.step_size))


def _standardised(rows: Tensor) -> Tensor:
    return Normaliser(0).set(rows.mean(0), rows.std(0)).forward(rows)


class _Regression:
    """Regresses changes on standardised actions and states. The training rows come first."""

    def __init__(self, window: Window, train: Transitions, holdout: Transitions):
        self._fitted, parts = len(train), (train, holdout)
        changes = [
            window.change(*map(window.observations, (x.observations, x.next_observations)))
            for x in parts
        ]
        targets = _standardised(torch.cat(changes)[:, window.predicted]).double()
        self.inputs = _standardised(
            torch.cat([torch.cat([x.actions, x.observations], 1) for x in parts])
        ).double()
        self._targets = targets[:, targets.any(0)]
        self._typical = self._targets.abs().mean(0)
        rows = self.inputs[: self._fitted]
        self._gram = rows.T @ rows + 1e-7 * len(rows) * torch.eye(rows.shape[1])

    def _weights(self, choices: Sequence[Sequence[int]], targets: Tensor) -> Tensor:
        """Fit (inputs, choices, targets) weights. Unused columns get zeros, as copying is slow."""
        products = self.inputs[: self._fitted].T @ targets[: self._fitted]
        weights = products.new_zeros(len(products), len(choices), targets.shape[1])
        for index, columns in enumerate(map(list, choices)):
            gram = self._gram[columns][:, columns]
            weights[columns, index] = torch.linalg.solve(gram, products[columns])
        return weights

    def residuals(self, columns: Sequence[int], targets: Tensor) -> Tensor:
        return targets - self.inputs @ self._weights([columns], targets)[:, 0]

    def _errors(self, held_out_residuals: Tensor) -> Tensor:
        return held_out_residuals.abs().mean(0) / self._typical

    def linear_errors(self, choices: Sequence[Sequence[int]]) -> Tensor:
        """Return the held-out errors, (choices, targets), for each choice of input columns."""
        held_out, weights = slice(self._fitted, None), self._weights(choices, self._targets)
        predicted = torch.einsum("ri,ict->rct", self.inputs[held_out], weights)
        return self._errors(predicted.sub_(self._targets[held_out, None]))

    def nonlinear_errors(self, columns: list[int], generator: torch.Generator) -> Tensor:
        residuals = self.residuals(columns, self._targets)
        scale = residuals.std(0).clamp(min=1e-9)
        inputs, targets = self.inputs[None, :, columns].float(), (residuals / scale).float()
        net = MLP([len(columns), 64, 64, len(scale)], "silu", generator, 1, output_gain=0.1)

        def loss() -> Tensor:
            rows = random_rows(self._fitted, (_PROBE_BATCH,), generator)
            return functional.smooth_l1_loss(net(inputs[:, rows])[0], targets[rows], beta=0.1)

        list(Fit(net, SOAP(net.parameters(), 2e-2, 0.05), loss, _PROBE_STEPS))
        corrected = residuals - scale * net(inputs)[0].detach()
        return torch.minimum(*(self._errors(x[self._fitted :]) for x in (corrected, residuals)))


def _helps(without: Tensor, with_past: Tensor) -> bool:
    gains = without - with_past
    return bool(len(gains) and (gains.mean() > _MEAN_GAIN or gains.max() > _COLUMN_GAIN))


def _delay(regression: _Regression, window: Window) -> int | None:
    """Estimate the delay as the number of newest actions that a linear model can do without."""
    size = window.action_size
    firsts = [0, *(size + window.motion_size + k * window.step_size for k in range(window.steps))]
    choices = [list(range(size + window.averages_start))]
    for first in firsts:
        choices.append([x for x in choices[-1] if not first <= x < first + size])
    errors = regression.linear_errors(choices).mean(1).tolist()
    if not (effect := errors[-1] - errors[0]) > (_NEARLY_BEST - 1) * errors[0]:
        return None
    allowed = errors[-1] - _MOST_OF_THE_EFFECT * effect
    return next(lag for lag, error in enumerate(errors[1:]) if error > allowed)


def identify(
    window: Window, train: Transitions, holdout: Transitions, generator: torch.Generator
) -> Findings:
    """Find the history and the delay. The steps hold states of `window`, the longest allowed.

    A linear model picks the length. Since a past also hides its lack of curvature, a small
    network then decides whether any past is needed.
    """
    regression, size = _Regression(window, train, holdout), window.action_size
    averages = list(range(size + window.averages_start, size + window.state_size))
    # Averages come with any past. They hold its slow part, so that fewer single steps are needed.
    choices = [
        list(range(size + replace(window, steps=n).averages_start)) + averages * bool(n)
        for n in range(window.steps + 1)
    ]
    linear = regression.linear_errors(choices)
    means = linear.mean(1).nan_to_num()
    history = int((means <= _NEARLY_BEST * means.min() + _NEGLIGIBLE).int().argmax())
    without, with_past = linear[0], linear[history]
    if _helps(without, with_past):
        without, with_past = (
            regression.nonlinear_errors(choices[n], generator) for n in (0, history)
        )
    if not _helps(without, with_past):
        history, with_past = 0, without
    actions = regression.inputs[:, :size]
    feedback = range(size, size + window.motion_size)
    unexplained = regression.residuals(feedback, actions).square().mean(0).max()
    return Findings(
        history,
        _delay(regression, window),
        float(without.mean().nan_to_num()),
        float(with_past.mean().nan_to_num()),
        float(unexplained),
    )
