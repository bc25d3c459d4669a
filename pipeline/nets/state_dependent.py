"""Generalised state-dependent exploration, gSDE (Raffin et al., 2021)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .distributions import Gaussian
from .policy import GaussianPolicy

_MIN_VARIANCE = 1e-6


class StateDependentPolicy(GaussianPolicy):
    """Its noise is a random linear map of the last hidden layer, kept for `noise_steps` steps.

    The state that `act` passes on is the GRU's, then that map, then the steps that it has left.
    """

    kind = "state_dependent_policy"

    def __init__(self, *shape: Any, noise_steps: int, **config: Any):
        super().__init__(*shape, noise_steps=noise_steps, **config)
        self.log_std = nn.Parameter(torch.zeros_like(self.net.weights[-1]))

    def _mean_and_basis(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The basis is no longer than 1, whatever the layer's width."""
        mean, hidden = self.net.with_last_hidden(features)
        return mean, hidden.detach() / math.sqrt(hidden.shape[-1])

    def distribution(self, features: Tensor) -> Gaussian:
        mean, basis = self._mean_and_basis(features)
        variance = basis.square() @ (2 * self.log_std).exp()
        return Gaussian(mean, 0.5 * (variance + _MIN_VARIANCE).log())

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        if generator is None:
            return super().act(observations, None, state)
        widths = [self.memory, self.log_std.numel(), 1]
        state = observations.new_zeros(len(observations), sum(widths)) if state is None else state
        memory, draws, left = state.split(widths, -1)
        fresh = torch.randn(draws.shape, generator=generator, device=draws.device)
        draws = torch.where(left > 0, draws, fresh)
        left = torch.where(left > 0, left, self.config["noise_steps"]) - 1
        features = self.features(observations, memory)
        mean, basis = self._mean_and_basis(features)
        noise = basis[:, None] @ (draws.view(-1, *self.log_std.shape) * self.log_std.exp())
        state = torch.cat([features[:, : self.memory], draws, left], -1)
        return self.from_units(mean + noise[:, 0]), state
