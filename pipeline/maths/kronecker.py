"""A layer's Fisher matrix as a Kronecker product (Martens and Grosse, 2015 and 2016)."""

import torch
from torch import Tensor

_SMALLEST_EIGENVALUE = 1e-6
Eigen = tuple[Tensor, Tensor]  # values, and vectors as columns


def kronecker_factors(inputs: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    """Second moments of (N, P, in) and (N, P, out), at the P places where a weight is used."""
    rows, places, _ = inputs.shape
    x, g = inputs.flatten(0, 1), gradients.flatten(0, 1)
    return x.T @ x / rows, g.T @ g / (rows * places)


def eigen(factor: Tensor) -> Eigen:
    # In float32, LAPACK may not converge on a factor with many equal rows, as pictures give.
    values, vectors = (x.to(factor.dtype) for x in torch.linalg.eigh(factor.double()))
    return values * (values > _SMALLEST_EIGENVALUE), vectors


def kronecker_solve(inputs: Eigen, outputs: Eigen, gradient: Tensor, damping: float) -> Tensor:
    """(A x S + damping)^-1 times an (in, out) gradient, given the eigenbases of A and S."""
    (a, to_a), (s, to_s) = inputs, outputs
    solved: Tensor = to_a @ (to_a.T @ gradient @ to_s / (a[:, None] * s + damping)) @ to_s.T
    return solved
