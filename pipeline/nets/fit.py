"""The supervised loop behind cloning and the ensemble."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.types import Metrics
from .weights import copy_weights

REPORTS = 40
_WARM_UP_SHARE = 0.05


def report_count(steps: int) -> int:
    return min(steps, REPORTS)


def one_cycle(progress: float) -> float:
    """The learning rate's multiplier: a short linear rise, then a linear fall towards zero."""
    return min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))


def fit(
    module: nn.Module,
    optimiser: torch.optim.Optimizer,
    minibatch_loss: Callable[[], Tensor],
    steps: int,
    holdout_loss: Callable[[], Tensor] | None = None,
    anneal: bool = True,
    before_step: Callable[[], None] | None = None,
) -> Iterator[Metrics]:
    """Train in place, yielding `report_count(steps)` times.

    With `holdout_loss`, the module ends with the weights that scored best at a report.
    """
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    best_loss, best_weights = math.inf, None
    step, reports = 0, report_count(steps)
    for report in range(1, reports + 1):
        losses = []
        while step < steps * report // reports:
            if anneal:
                for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                    group["lr"] = peak * one_cycle((step + 0.5) / steps)
            loss = minibatch_loss()
            optimiser.zero_grad()
            loss.backward()
            if before_step:
                before_step()
            optimiser.step()
            losses.append(loss.detach())
            step += 1
        metrics = {"step": step, "train_loss": float(torch.stack(losses).mean())}
        if not math.isfinite(metrics["train_loss"]):
            raise UnderstudyError(f"the loss is not finite by step {step}: lower the learning rate")
        if holdout_loss:
            with torch.no_grad():
                metrics["holdout_loss"] = float(holdout_loss())
            if metrics["holdout_loss"] < best_loss:
                best_loss, best_weights = metrics["holdout_loss"], copy_weights(module)
        yield metrics
    if best_weights is not None:
        module.load_state_dict(best_weights)
