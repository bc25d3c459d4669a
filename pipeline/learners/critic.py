"""The value of a state, or of each of its discrete actions, and its regression."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.seeds import random_rows, weights_generator
from ..core.state import Stateful
from ..nets.mlp import MLP
from ..nets.optimisers import Adam
from .config import CriticConfig


class Critic(nn.Module, Stateful):
    """Reads observations through the policy's `inputs`, so both see the same features."""

    state_fields = ("net", "_optimiser", "_generator")

    def __init__(
        self,
        observation_size: int,
        inputs: Callable[..., Tensor],
        discount: float,
        config: CriticConfig,
        generator: torch.Generator,
        outputs: int = 1,
    ):
        super().__init__()
        self._inputs, self._config, self._generator = inputs, config, generator
        # With rewards near 1, values are near 1 / (1 - discount) and the net's outputs near 3.
        self._scale = config.scale or 1 / (3 * (1 - discount))
        self.net = MLP(
            [observation_size, *config.hidden, outputs],
            config.activation,
            weights_generator(generator),
            output_gain=0.1,
            mixed_precision=config.mixed_precision,
        )
        self.to(generator.device)
        self._optimiser = Adam(
            self.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
        )

    @torch.no_grad()
    def forward(self, observations: Tensor) -> Tensor:
        return self.estimates(self._inputs(observations)).squeeze(-1)

    @torch.no_grad()
    def forget(self) -> None:
        """Value everything at 0, for a new reward. The hidden layers stay."""
        self.net.weights[-1].zero_()
        self.net.biases[-1].zero_()

    def estimates(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.net(features)
        return outputs * self._scale

    def prediction(self, features: Tensor, actions: Tensor) -> Tensor:
        """Predict each step's return, in the net's own units."""
        outputs: Tensor = self.net(features)
        return (outputs * actions).sum(-1) if self._config.kind == "q" else outputs.squeeze(-1)

    def loss(self, prediction: Tensor, returns: Tensor) -> Tensor:
        return functional.mse_loss(prediction, returns / self._scale)

    def regress(
        self,
        observations: Tensor,
        returns: Tensor,
        actions: Tensor | None = None,
        *state: Tensor,
    ) -> float:
        """Fit (N, O) to (N,). Returns the squared error afterwards, in the net's own units."""
        with torch.no_grad():
            features = self._inputs(observations, *state)
        actions = observations[:, :0] if actions is None else actions
        shape = (self._config.steps, self._config.batch_size)
        for rows in random_rows(len(features), shape, self._generator):
            inputs, taken, targets = (x.index_select(0, rows) for x in (features, actions, returns))
            self._optimiser.zero_grad()
            self.loss(self.prediction(inputs, taken), targets).backward()
            self._optimiser.step()
        with torch.no_grad():
            return float(self.loss(self.prediction(features, actions), returns))


def twin_critics(
    inputs: int, hidden: Sequence[int], mixed_precision: bool, generator: torch.Generator
) -> MLP:
    """Two stacked nets from a state and an action to their value."""
    weights = weights_generator(generator)
    # Near a value of 100, bfloat16's steps of 0.5 would hide what an action changes.
    critics = MLP(
        [inputs, *hidden, 1],
        "relu",
        weights,
        2,
        mixed_precision=mixed_precision,
        exact_outputs=True,
    )
    critics.draw_uniform(weights)
    return critics.to(generator.device)
