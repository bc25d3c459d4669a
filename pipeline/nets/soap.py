"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each layer's gradient statistics."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from .optimisers import UncompiledOptimiser
from .precision import fastest_type

_MOMENTUM, _SQUARE_DECAY = 0.95, 0.99
_STATISTICS_EVERY, _BASIS_EVERY = 4, 80


def _eigenbasis(covariance: Tensor) -> Tensor:
    # In float64 with a ridge: the statistics of a constant input or a dead unit are singular.
    matrix = covariance.double().nan_to_num(0, 0, 0)
    matrix.diagonal(dim1=-2, dim2=-1).add_(1e-20)
    basis: Tensor = torch.linalg.eigh(matrix).eigenvectors
    return basis.float()


class SOAP(UncompiledOptimiser):
    """For stacked (M, rows, columns) parameters. Those with one row, the biases, get plain Adam."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        mixed_precision: bool = False,
    ):
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self._mixed_precision = mixed_precision

    def _product(self, *factors: Tensor) -> Tensor:
        dtype = fastest_type(factors[0].device) if self._mixed_precision else torch.float32
        return reduce(torch.bmm, (factor.to(dtype) for factor in factors)).float()

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                direction = self._direction(parameter.grad, self.state[parameter])
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(direction, alpha=group["lr"])

    def _direction(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        rotates = gradient.shape[1] > 1
        if rotates:
            self._track_basis(gradient, state)
            gradient = self._product(state["left_basis"].mT, gradient, state["right_basis"])
        state["step"] += 1
        state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        state["square"].lerp_(gradient.square(), 1 - _SQUARE_DECAY)
        unbias = (1 - _SQUARE_DECAY ** state["step"]) ** 0.5 / (1 - _MOMENTUM ** state["step"])
        direction: Tensor = (state["mean"] / state["square"].sqrt().add_(1e-10)).mul_(unbias)
        if rotates:
            return self._product(state["left_basis"], direction, state["right_basis"].mT)
        return direction

    def _track_basis(self, gradient: Tensor, state: dict[str, Any]) -> None:
        step = state["step"]
        if step % _STATISTICS_EVERY == 0:
            for side, product in (
                ("left", gradient @ gradient.mT),
                ("right", gradient.mT @ gradient),
            ):
                state[side] = state[side].lerp_(product, 1 - _SQUARE_DECAY) if step else product
        if step % _BASIS_EVERY == 0:
            # Eigenvectors come sorted, so the second moments stay roughly aligned as they are.
            left, right = _eigenbasis(state["left"]), _eigenbasis(state["right"])
            if step:
                mean = state["left_basis"] @ state["mean"] @ state["right_basis"].mT
                state["mean"] = left.mT @ mean @ right
            state.update(left_basis=left, right_basis=right)
