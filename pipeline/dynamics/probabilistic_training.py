"""Fit a probabilistic ensemble: a bootstrap sample for each member, early stopping and elites."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.types import Metrics, Transitions, thinned
from ..core.window import Window
from ..nets.fit import Fit
from ..nets.soap import SOAP
from ..nets.weights import copy_weights
from .config import ProbabilisticConfig
from .probabilistic import ProbabilisticEnsemble

_ENOUGH_GAIN = 0.01
_Z_OF_90_PERCENT = 1.6449


def new_ensemble(
    steps: Transitions,
    config: ProbabilisticConfig,
    rewards: bool,
    generator: torch.Generator,
    window: Window | None = None,
) -> ProbabilisticEnsemble:
    """Make an untrained ensemble on the device of `steps`, normalised by their statistics."""
    window = window or Window(steps.observations.shape[1], steps.actions.shape[1])
    shape = window.observation_size, window.action_size, config.members, config.hidden
    record = None if window.is_plain else window.record()
    model = ProbabilisticEnsemble(*shape, "silu", generator, rewards, window=record)
    model.to(steps.actions.device).adopt_statistics(steps)
    return model


def interval_coverage(model: ProbabilisticEnsemble, steps: Transitions) -> float:
    """Return the share of outcomes in the 90% interval of the mixture, taken as a Gaussian."""
    with torch.no_grad():
        means, log_variances = model.standardised(model.inputs(steps.observations, steps.actions))
    std = (log_variances.exp().mean(0) + means.var(0, correction=0)).sqrt()
    misses = (model.targets(steps) - means.mean(0)).abs()
    return float((misses <= _Z_OF_90_PERCENT * std).float().mean())


class EnsembleFit(Fit):
    """Each member ends with the weights of its own lowest squared error on the holdout."""

    state_fields = (*Fit.state_fields, "errors", "_kept", "_stale")

    def __init__(
        self,
        model: ProbabilisticEnsemble,
        train: Transitions,
        holdout: Transitions,
        config: ProbabilisticConfig,
        generator: torch.Generator,
    ):
        self._model, self._config = model, config
        inputs = model.inputs(train.observations, train.actions)
        holdout = thinned(holdout, config.holdout_rows)
        table = torch.cat([inputs, model.targets(train)], 1)
        self._held = model.inputs(holdout.observations, holdout.actions), model.targets(holdout)
        samples = random_rows(len(table), (model.members, len(table)), generator)

        def minibatch_loss() -> Tensor:
            places = random_rows(len(table), (model.members, config.batch_size), generator)
            rows = functional.embedding(samples.gather(1, places), table)
            return model.loss(*rows.tensor_split([inputs.shape[1]], -1))

        optimiser = SOAP(model.net.parameters(), config.learning_rate, config.weight_decay)
        optimiser.add_param_group({"params": [model.bounds], "weight_decay": 0.0})
        super().__init__(
            model, optimiser, minibatch_loss, config.steps, generator=generator,
            finish=lambda: model.net.load_state_dict(self._kept), reports=config.checks,
        )  # fmt: skip
        self.errors = table.new_full((model.members,), math.inf)
        self._kept, self._stale = copy_weights(model.net), 0

    def _is_over(self) -> bool:
        return super()._is_over() or self._stale >= self._config.patience

    @torch.no_grad()
    def _report(self) -> Metrics:
        inputs, targets = self._held
        errors = (self._model.standardised(inputs)[0] - targets).square().mean((1, 2))
        self._stale = 0 if (errors < (1 - _ENOUGH_GAIN) * self.errors).any() else self._stale + 1
        is_better = errors < self.errors
        self.errors = torch.where(is_better, errors, self.errors)
        for name, stack in self._model.net.state_dict().items():
            self._kept[name] = torch.where(is_better[:, None, None], stack, self._kept[name])
        return super()._report() | {"holdout_loss": float(errors.mean())}

    def elites(self) -> ProbabilisticEnsemble:
        """Copy the model with only its best members in use, and the others held out."""
        others = self._model.members - self._config.elites
        return self._model.hold_out(others, self.errors.argsort())
