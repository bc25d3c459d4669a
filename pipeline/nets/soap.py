"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each layer's gradient statistics."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .optimisers import UncompiledOptimiser, fused_adam, new_moments
from .precision import fastest_type

_SQUARE_DECAY, _STATISTICS_SHARE = 0.99, 20  # The statistics are renewed so often for each basis.


def _eigenbasis(covariance: Tensor) -> Tensor:
    # In float64 with a ridge: the statistics of a constant input or a dead unit are singular.
    matrix = covariance.double().nan_to_num(0, 0, 0)
    matrix.diagonal(dim1=-2, dim2=-1).add_(1e-20)
    basis: Tensor = torch.linalg.eigh(matrix).eigenvectors
    return basis.float()


def _stacked(parameter: Tensor) -> Tensor:
    return parameter[(None,) * (3 - parameter.dim())]


class SOAP(UncompiledOptimiser):
    """An optimiser for matrices, which may be stacked. Biases, with one row, get plain Adam."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        mixed_precision: bool = False,
        momentum: float = 0.95,
        basis_every: int = 80,
    ):
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "fused": True})
        self._mixed_precision, self._momentum = mixed_precision, momentum
        self._basis_every = basis_every

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            states, rate = [self.state[x] for x in group["params"]], group["lr"]
            parameters = [_stacked(x) for x in group["params"]]
            rotated = [self._rotated(_stacked(x.grad), self.state[x]) for x in group["params"]]
            # From zeros, Adam's step is the change itself.
            changes = [torch.zeros_like(x) for x in rotated]
            fused_adam(changes, rotated, states, rate, (self._momentum, _SQUARE_DECAY), 1e-10)
            torch._foreach_mul_(parameters, 1 - rate * group["weight_decay"])
            for parameter, change, state in zip(parameters, changes, states, strict=True):
                if "left_basis" in state:
                    left, right = self._bases(state)
                    change = torch.bmm(torch.bmm(left, change.to(left.dtype)), right.mT)
                parameter += change

    def _bases(self, state: dict[str, Any]) -> tuple[Tensor, Tensor]:
        left, right = state["left_basis"], state["right_basis"]
        dtype = fastest_type(left.device) if self._mixed_precision else left.dtype
        return left.to(dtype), right.to(dtype)

    def _rotated(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            state.update(new_moments(gradient), count=0)
        if gradient.shape[1] == 1:
            return gradient
        self._track_basis(gradient, state)
        state["count"] += 1
        left, right = self._bases(state)
        return torch.bmm(torch.bmm(left.mT, gradient.to(left.dtype)), right).float()

    def _track_basis(self, gradient: Tensor, state: dict[str, Any]) -> None:
        step = state["count"]  # `step` is on the device, which would have to be waited for.
        if step % max(1, self._basis_every // _STATISTICS_SHARE) == 0:
            for side, product in (
                ("left", gradient @ gradient.mT),
                ("right", gradient.mT @ gradient),
            ):
                state[side] = state[side].lerp_(product, 1 - _SQUARE_DECAY) if step else product
        if step % self._basis_every == 0:
            left, right = _eigenbasis(state["left"]), _eigenbasis(state["right"])
            if step:
                # Both moments turn with the basis. A large mean that met another direction's
                # small second moment would make a step a hundred times too long.
                rows, columns = left.mT @ state["left_basis"], state["right_basis"].mT @ right
                state["exp_avg"] = rows @ state["exp_avg"] @ columns
                state["exp_avg_sq"] = rows.square() @ state["exp_avg_sq"] @ columns.square()
            state.update(left_basis=left, right_basis=right)
