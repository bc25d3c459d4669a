"""Linear solves from matrix-vector products alone."""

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
