"""A state-value function and its regression."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.state import Stateful
from ..nets.mlp import MLP
from .config import CriticConfig


class Critic(nn.Module, Stateful):
    """Reads observations through the policy's `inputs`, so both see the same scaling."""

    changing = ("net", "_optimiser", "_generator")

    def __init__(
        self,
        observation_size: int,
        inputs: Callable[[Tensor], Tensor],
        discount: float,
        config: CriticConfig,
        generator: torch.Generator,
    ):
        super().__init__()
        self._inputs, self._config, self._generator = inputs, config, generator
        # With rewards near 1, values are near 1 / (1 - discount) and the net's outputs near 3.
        self._scale = 1 / (3 * (1 - discount))
        weights = torch.Generator().manual_seed(int(random_rows(2**62, (), generator)))
        sizes, mixed = [observation_size, *config.hidden, 1], config.mixed_precision
        self.net = MLP(sizes, "relu", weights, output_gain=0.1, mixed_precision=mixed)
        self.to(generator.device)
        self._optimiser = torch.optim.Adam(
            self.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
        )

    @torch.no_grad()
    def forward(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.net(self._inputs(observations))
        return outputs.squeeze(-1) * self._scale

    def regress(self, observations: Tensor, returns: Tensor) -> float:
        """Fit (N, O) to (N,). Returns the squared error afterwards, in the net's own units."""
        inputs, targets = self._inputs(observations), returns[:, None] / self._scale
        shape = (self._config.steps, self._config.batch_size)
        for rows in random_rows(len(inputs), shape, self._generator):
            self._optimiser.zero_grad()
            functional.mse_loss(self.net(inputs[rows]), targets[rows]).backward()
            self._optimiser.step()
        with torch.no_grad():
            return float(functional.mse_loss(self.net(inputs), targets))
