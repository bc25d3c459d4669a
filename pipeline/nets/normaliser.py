"""Centring and scaling, kept inside the module it serves so that weights alone are enough."""

from typing import Self

import torch
from torch import Tensor, nn

from ..core.statistics import CONSTANT_BELOW, Moments, Spread

# A net's standardised inputs are clipped here, so that one wild column cannot swamp the rest.
INPUT_LIMIT = 10.0


class Normaliser(nn.Module):
    """A column that was constant in the data has scale 0 and always normalises to 0."""

    centre: Tensor
    scale: Tensor

    def __init__(self, size: int):
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def set(self, centre: Tensor, scale: Tensor) -> Self:
        self.centre = centre.float().clone()
        self.scale = scale.float().masked_fill(scale <= CONSTANT_BELOW * centre.abs().clamp(1), 0)
        return self

    @classmethod
    def from_moments(cls, moments: Moments, spread: Spread = "std") -> Self:
        scale = torch.tensor(getattr(moments, spread))
        return cls(len(scale)).set(torch.tensor(moments.mean), scale)

    def blend(self, rows: Tensor, weight: float) -> None:
        """Move to the moments of a mixture in which `rows` have this weight."""
        variance, mean = torch.var_mean(rows, 0, correction=0)
        between = weight * (1 - weight) * (mean - self.centre).square()
        variance = self.scale.square().lerp(variance, weight) + between
        self.set(self.centre.lerp(mean, weight), variance.sqrt())

    def rescale(self, differences: Tensor) -> Tensor:
        return differences * self.scale.reciprocal().nan_to_num_(posinf=0)

    def forward(self, rows: Tensor) -> Tensor:
        return self.rescale(rows - self.centre)

    def clipped(self, rows: Tensor) -> Tensor:
        return self.forward(rows).clamp(-INPUT_LIMIT, INPUT_LIMIT)

    def invert(self, normalised: Tensor) -> Tensor:
        return torch.addcmul(self.centre, normalised, self.scale)
