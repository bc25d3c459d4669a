"""A diagonal Gaussian policy that carries its own normaliser and action bounds."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from ..core.task import Task
from .mlp import MLP
from .normaliser import Normaliser
from .weights import StoredModule

# Standardised observations are clipped here, so that one wild column cannot swamp the rest.
INPUT_LIMIT = 10.0


class GaussianPolicy(StoredModule):
    """The mean and the log std are in units where the action bounds are -1 and 1."""

    kind = "gaussian_policy"
    action_low: Tensor
    action_high: Tensor

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        hidden: Sequence[int],
        generator: torch.Generator,
    ):
        super().__init__(
            observation_size=observation_size, action_size=action_size, hidden=list(hidden)
        )
        self.normaliser = Normaliser(observation_size)
        sizes = [observation_size, *hidden, action_size]
        self.net = MLP(sizes, "tanh", generator, output_gain=0.01)
        self.log_std = nn.Parameter(torch.zeros(action_size))
        self.register_buffer("action_low", -torch.ones(action_size))
        self.register_buffer("action_high", torch.ones(action_size))

    @classmethod
    def for_task(cls, task: Task, hidden: Sequence[int], generator: torch.Generator) -> Self:
        policy = cls(task.observation_size, task.action_size, hidden, generator)
        policy.action_low, policy.action_high = (x.clone() for x in task.action_bounds())
        return policy

    def inputs(self, observations: Tensor) -> Tensor:
        standardised: Tensor = self.normaliser(observations)
        return standardised.clamp(-INPUT_LIMIT, INPUT_LIMIT)

    def unit_mean(self, observations: Tensor) -> Tensor:
        mean: Tensor = self.net(self.inputs(observations))
        return mean

    def to_units(self, actions: Tensor) -> Tensor:
        return 2 * (actions - self.action_low) / (self.action_high - self.action_low) - 1

    def log_likelihood(self, observations: Tensor, actions: Tensor) -> Tensor:
        z = (self.to_units(actions) - self.unit_mean(observations)) / self.log_std.exp()
        return -(0.5 * z.square() + self.log_std + 0.5 * math.log(2 * math.pi)).sum(-1)

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Greedy actions are within bounds. Samples are not clipped: learners need them whole."""
        units = self.unit_mean(observations)
        if generator is None:
            units = units.clamp(-1, 1)
        else:
            noise = torch.randn(units.shape, generator=generator, device=units.device)
            units = torch.addcmul(units, noise, self.log_std.exp())
        return self.action_low.lerp(self.action_high, (units + 1) / 2), state

    @torch.no_grad()
    def reset_log_std(self, value: float) -> None:
        self.log_std.fill_(value)
