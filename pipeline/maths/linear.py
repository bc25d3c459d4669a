"""Conjugate gradients, ridge regression and median regression."""

from collections.abc import Callable

import torch
from torch import Tensor

_TINY = 1e-20


def conjugate_gradient(product: Callable[[Tensor], Tensor], target: Tensor, steps: int) -> Tensor:
    """Approximate x in Ax = target, for the positive definite A behind `product`."""
    solution = torch.zeros_like(target)
    residual = direction = target
    squared_norm = residual @ residual
    for _ in range(steps):
        image = product(direction)
        step = squared_norm / (direction @ image + _TINY)
        solution = solution + step * direction
        residual = residual - step * image
        previous, squared_norm = squared_norm, residual @ residual
        direction = residual + squared_norm / (previous + _TINY) * direction
    return solution


def ridge(inputs: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
    """Fit (N, D) to (N, K). Return weights (D, K), a bias (K,) and leave-one-out residuals.

    `penalty` is relative to each input's own variance. The bias has none.
    """
    inputs, targets = inputs.double(), targets.double()
    centred = inputs - inputs.mean(0)
    scale = centred.square().mean(0).sqrt().clamp(min=1e-12)
    rows = centred / scale
    gram = rows.T @ rows + penalty * len(rows) * torch.eye(rows.shape[1]).to(rows)
    solved = torch.linalg.solve(gram, rows.T)
    weights = solved @ (targets - targets.mean(0)) / scale[:, None]
    bias = targets.mean(0) - inputs.mean(0) @ weights
    leverage = (rows * solved.T).sum(1, keepdim=True) + 1 / len(rows)
    return weights, bias, (targets - inputs @ weights - bias) / (1 - leverage).clamp(min=1e-12)


def median_slopes(inputs: Tensor, targets: Tensor, rounds: int = 30) -> Tensor:
    """Fit (D, K) slopes from (N, D) to (N, K) by least absolute error, which resists outliers.

    Inputs and targets must be standardised. An input that does not vary gets no slope.
    """
    rows = torch.cat([inputs - inputs.mean(0), torch.ones_like(inputs[:, :1])], 1).double()
    columns, penalty = targets.T.double(), 1e-6 * torch.eye(rows.shape[1]).to(rows)
    weights = torch.ones_like(columns)
    for _ in range(rounds):
        weighted = rows.T * (weights / weights.sum(1, keepdim=True))[:, None]
        slopes: Tensor = torch.linalg.solve(
            weighted @ rows + penalty, weighted @ columns[..., None]
        )
        weights = 1 / (columns - (rows @ slopes)[..., 0]).abs().clamp(min=1e-3)
    return slopes[:, :-1, 0].T.to(inputs.dtype)
