"""The supervised loop behind cloning and the ensemble."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import ClassVar

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.state import Training
from ..core.types import Metrics
from .precision import is_wide, large_products
from .weights import copy_weights

REPORTS = 40
_WARM_UP_SHARE = 0.05


def one_cycle(progress: float) -> float:
    """The learning rate's multiplier: a short linear rise, then a linear fall towards zero."""
    return min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))


class Fit(Training):
    """Train in place, reporting `reports` times, or at each step if there are fewer.

    With `holdout_loss`, the module ends with the weights that scored best at a report.
    `generator` is the one that draws the minibatches; a loop can only resume if it is given.
    """

    state_fields: ClassVar[tuple[str, ...]] = (
        *("_module", "_optimiser", "_generator", "_step", "_reported"),
        *("_loss_sum", "_best_loss", "_best_weights"),
    )

    def __init__(
        self,
        module: nn.Module,
        optimiser: torch.optim.Optimizer,
        minibatch_loss: Callable[[], Tensor],
        steps: int,
        holdout_loss: Callable[[], Tensor] | None = None,
        anneal: bool = True,
        before_step: Callable[[], None] | None = None,
        generator: torch.Generator | None = None,
        finish: Callable[[], object] | None = None,
        reports: int = REPORTS,
        may_keep_start: bool = False,  # The weights that it begins with compete too.
    ):
        self._module, self._optimiser, self._generator = module, optimiser, generator
        self._minibatch_loss, self._holdout_loss = minibatch_loss, holdout_loss
        self._steps, self._anneal, self._report_count = steps, anneal, min(steps, reports)
        self._before_step, self._finish = before_step, finish
        self._peak_rates = [group["lr"] for group in optimiser.param_groups]
        self._kernels = large_products if is_wide(module) else nullcontext
        self._step = self._reported = 0
        self._loss_sum: Tensor | float = 0.0
        self._best_loss = math.inf
        self._best_weights: dict[str, Tensor] | None = None
        if may_keep_start:
            self._check_holdout()

    def steps(self) -> Iterator[Metrics]:
        while not self._is_over():
            with self._kernels():
                self._descend()
            yield self._report() if self._step == self._step_of(self._reported + 1) else {}
        if self._best_weights is not None:
            self._module.load_state_dict(self._best_weights)
        if self._finish:
            self._finish()

    def _is_over(self) -> bool:
        return self._step >= self._steps

    def _step_of(self, report: int) -> int:
        return self._steps * report // self._report_count

    def _descend(self) -> None:
        if self._anneal:
            for group, peak in zip(self._optimiser.param_groups, self._peak_rates, strict=True):
                group["lr"] = peak * one_cycle((self._step + 0.5) / self._steps)
        loss = self._minibatch_loss()
        self._optimiser.zero_grad()
        loss.backward()
        if self._before_step:
            self._before_step()
        self._optimiser.step()
        self._loss_sum += loss.detach()
        self._step += 1

    def _report(self) -> Metrics:
        mean_loss = float(self._loss_sum) / (self._step - self._step_of(self._reported))
        if not math.isfinite(mean_loss):
            raise UnderstudyError(
                f"the loss is not finite by step {self._step}: lower the learning rate"
            )
        metrics = {"step": self._step, "train_loss": mean_loss}
        self._reported, self._loss_sum = self._reported + 1, 0.0
        return metrics | self._check_holdout()

    @torch.no_grad()
    def _check_holdout(self) -> Metrics:
        if not self._holdout_loss:
            return {}
        if (loss := float(self._holdout_loss())) < self._best_loss:
            self._best_loss, self._best_weights = loss, copy_weights(self._module)
        return {"holdout_loss": loss}
