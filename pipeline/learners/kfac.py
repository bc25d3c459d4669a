"""K-FAC: natural gradients with a Kronecker-factored Fisher matrix for each layer."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..core.state import Stateful
from ..maths.kronecker import Eigen, eigen, kronecker_factors, kronecker_solve
from ..nets.layer_hooks import LayerUse
from .config import ACKTRConfig


def _joined(layer: LayerUse) -> Tensor:
    """Return the gradient as (in + 1, out): the bias is the weight of an input that is always 1."""
    parts = (x.grad for x in (layer.weight, layer.bias) if x is not None)
    return torch.cat([x.reshape(-1, len(layer.bias)) for x in parts if x is not None])


class KFAC(Stateful):
    """Every call must be given the same layers, in the same order."""

    state_fields = ("_factors", "_bases", "_velocities", "_steps")

    def __init__(self, config: ACKTRConfig):
        self._config, self._steps = config, 0
        self._factors: list[Tensor] = []  # of each layer's inputs, then of its outputs
        self._bases: list[Eigen] = []
        self._velocities: list[Tensor] = []

    def observe(self, layers: Sequence[LayerUse], log_likelihood: Tensor) -> None:
        """Update the factors. `log_likelihood` sums over outcomes drawn from the model itself."""
        slopes = torch.autograd.grad(log_likelihood, [x.outputs for x in layers], retain_graph=True)
        factors: list[Tensor] = []
        for layer, slope in zip(layers, slopes, strict=True):
            by_place = slope.reshape(len(slope), len(layer.bias), -1).mT
            factors += kronecker_factors(functional.pad(layer.inputs(), (0, 1), value=1), by_place)
        if self._factors:
            torch._foreach_lerp_(self._factors, factors, 1 - self._config.factor_decay)
        else:
            self._factors = factors

    @torch.no_grad()
    def descend(self, layers: Sequence[LayerUse], rate: float) -> None:
        """Take a natural gradient step within the trust region, from the stored gradients."""
        config = self._config
        if self._steps % config.eigen_every == 0:
            self._bases = [eigen(factor) for factor in self._factors]
        self._steps += 1
        gradients = [_joined(layer) for layer in layers]
        directions = [
            kronecker_solve(inputs, outputs, gradient, config.damping)
            for inputs, outputs, gradient in zip(
                self._bases[::2], self._bases[1::2], gradients, strict=True
            )
        ]
        pairs = zip(directions, gradients, strict=True)
        size = torch.stack([(direction * gradient).sum() for direction, gradient in pairs]).sum()
        rate_within_trust = (config.kl / size.clamp(min=1e-20)).sqrt().clamp(max=rate)
        self._velocities = self._velocities or [torch.zeros_like(x) for x in directions]
        for layer, velocity, direction in zip(layers, self._velocities, directions, strict=True):
            velocity.lerp_(rate_within_trust * direction, 1 - config.momentum)
            layer.bias.sub_(velocity[-1])
            if layer.weight is not None:
                layer.weight.sub_(velocity[:-1].reshape(layer.weight.shape))
