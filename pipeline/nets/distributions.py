"""Distributions over actions, with what policy gradients need of them. Rows may have any shape."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

# The distribution's own parameters, and the product of its Fisher matrix with a change in them.
Geometry = tuple[tuple[Tensor, ...], Callable[[Sequence[Tensor]], list[Tensor]]]
_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class Gaussian:
    mean: Tensor  # (..., A)
    log_std: Tensor  # (A,), or like the mean

    def log_likelihood(self, actions: Tensor) -> Tensor:
        z = (actions - self.mean) / self.log_std.exp()
        return -(0.5 * z.square() + self.log_std + _LOG_ROOT_TAU).sum(-1)

    def entropy(self) -> Tensor:
        """Return the mean entropy of the rows."""
        return (self.log_std + (0.5 + _LOG_ROOT_TAU)).sum(-1).mean()

    def geometry(self) -> Geometry:
        precision = (-2 * self.log_std.detach()).exp() / self.mean.shape[:-1].numel()
        spread = 2.0 / self.log_std.shape[:-1].numel()
        # Times one: differentiating twice needs outputs that are not the parameters themselves.
        outputs = (self.mean, self.log_std * 1)
        return outputs, lambda change: [change[0] * precision, change[1] * spread]


@dataclass(frozen=True)
class Categorical:
    logits: Tensor  # (..., A)

    @property
    def chances(self) -> Tensor:
        return self.logits.softmax(-1)

    def log_likelihood(self, actions: Tensor) -> Tensor:
        """Return the log-likelihood of one-hot actions."""
        return (self.logits.log_softmax(-1) * actions).sum(-1)

    def entropy(self) -> Tensor:
        """Return the mean entropy of the rows."""
        return -self.log_likelihood(self.chances).mean()

    def geometry(self) -> Geometry:
        chances = self.chances.detach()

        def metric(change: Sequence[Tensor]) -> list[Tensor]:
            centred = change[0] - (chances * change[0]).sum(-1, keepdim=True)
            return [chances * centred / chances.shape[:-1].numel()]

        return (self.logits,), metric


Distribution = Gaussian | Categorical


def squashed_sample(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """tanh(mean + std * noise), (..., A), and its log-density, (...)."""
    raw = torch.addcmul(mean, log_std.exp(), noise)
    # log(1 - tanh^2), in a form that stays exact where tanh rounds to 1.
    log_slope = 2 * (math.log(2) - raw - torch.nn.functional.softplus(-2 * raw))
    return raw.tanh(), -(0.5 * noise.square() + _LOG_ROOT_TAU + log_std + log_slope).sum(-1)
