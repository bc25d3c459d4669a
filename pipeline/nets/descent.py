"""Gradient steps on many small tensors, at the cost of steps on one."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from ..core.state import Stateful
from .optimisers import Adam


class Descent(Stateful):
    """The parameters become views of `flat`, so move their modules to a device before this."""

    state_fields = ("_optimiser",)

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        kind: Literal["adam", "rmsprop"] = "adam",
        epsilon: float = 1e-8,
        max_norm: float | None = None,
        betas: tuple[float, float] = (0.9, 0.999),  # Adam's
    ):
        self._parameters, self._max_norm = list(parameters), max_norm
        self.flat = flattened(self._parameters)
        self._optimiser = (
            Adam([self.flat], rate, betas, eps=epsilon, fused=True)
            if kind == "adam"
            else torch.optim.RMSprop([self.flat], rate, eps=epsilon)
        )

    def set_rate(self, rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = rate

    def step(self, loss: Tensor) -> None:
        """No gradient is computed for any other parameter that the loss depends on."""
        slopes = torch.autograd.grad(loss, self._parameters)
        self.flat.grad = gradient = torch.cat([slope.reshape(-1) for slope in slopes])
        if self._max_norm is not None:
            gradient /= (torch.linalg.vector_norm(gradient) / self._max_norm).clamp_(min=1)
        self._optimiser.step()


def flattened(parameters: list[Tensor]) -> Tensor:
    """Gather the parameters into one vector, and turn them into views of it."""
    flat = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(flat, parameters)
    return flat


@torch.no_grad()
def average_into(average: nn.Module, current: nn.Module, decay: float) -> None:
    """Update an exponential moving average of another module's parameters."""
    for mean, latest in zip(average.parameters(), current.parameters(), strict=True):
        mean.lerp_(latest, 1 - decay)
