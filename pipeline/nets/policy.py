"""Policies that carry their own normaliser and action space, so that weights alone can act."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.task import Task
from .mlp import MLP
from .normaliser import Normaliser
from .weights import StoredModule, stored_kind

# Standardised observations are clipped here, so that one wild column cannot swamp the rest.
INPUT_LIMIT = 10.0
_MIN_STD = 0.01
# The distribution's own parameters, and the product of its Fisher matrix with a change in them.
Geometry = tuple[tuple[Tensor, ...], Callable[[Sequence[Tensor]], list[Tensor]]]


class NetPolicy(StoredModule, ABC):
    """An MLP from standardised observations to a distribution over actions."""

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        hidden: Sequence[int],
        generator: torch.Generator,
        observation_parts: Mapping[str, int] | None = None,
        **config: Any,
    ):
        if observation_parts:
            config["observation_parts"] = dict(observation_parts)
        super().__init__(
            observation_size=observation_size,
            action_size=action_size,
            hidden=list(hidden),
            **config,
        )
        self.normaliser = Normaliser(observation_size)
        sizes = [observation_size, *hidden, action_size]
        self.net = MLP(sizes, "tanh", generator, output_gain=0.01)

    def inputs(self, observations: Tensor) -> Tensor:
        standardised: Tensor = self.normaliser(observations)
        return standardised.clamp(-INPUT_LIMIT, INPUT_LIMIT)

    def outputs(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.net(self.inputs(observations))
        return outputs

    @abstractmethod
    def forward(self, observations: Tensor) -> Tensor:
        """Greedy actions, as the real system takes them."""

    @abstractmethod
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]: ...

    @abstractmethod
    def log_likelihood(self, observations: Tensor, actions: Tensor) -> Tensor: ...

    @abstractmethod
    def geometry(self, observations: Tensor) -> Geometry: ...

    @abstractmethod
    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor: ...

    @abstractmethod
    def reset_log_std(self, value: float) -> None:
        """Make a cloned policy explore again."""

    @abstractmethod
    def exploration(self, observations: Tensor) -> dict[str, float]:
        """How random it is, for the log."""

    def match_spread(self, outputs: Tensor, actions: Tensor) -> None:
        """After cloning, become as random as the actions are unexplained."""

    def limit_log_std(self, lowest: float) -> None:
        """Keep a policy in training from turning deterministic."""


class GaussianPolicy(NetPolicy):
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
        observation_parts: Mapping[str, int] | None = None,
    ):
        super().__init__(observation_size, action_size, hidden, generator, observation_parts)
        self.log_std = nn.Parameter(torch.zeros(action_size))
        self.register_buffer("action_low", -torch.ones(action_size))
        self.register_buffer("action_high", torch.ones(action_size))

    @classmethod
    def for_task(cls, task: Task, hidden: Sequence[int], generator: torch.Generator) -> Self:
        sizes = task.observation_size, task.action_size
        policy = cls(*sizes, hidden, generator, task.observation_parts)
        policy.action_low, policy.action_high = (x.clone() for x in task.action_bounds())
        return policy

    def unit_mean(self, observations: Tensor) -> Tensor:
        return self.outputs(observations)

    def to_units(self, actions: Tensor) -> Tensor:
        return 2 * (actions - self.action_low) / (self.action_high - self.action_low) - 1

    def _from_units(self, units: Tensor) -> Tensor:
        return self.action_low.lerp(self.action_high, (units + 1) / 2)

    def forward(self, observations: Tensor) -> Tensor:
        return self._from_units(self.unit_mean(observations).clamp(-1, 1))

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Greedy actions are within bounds. Samples are not clipped: learners need them whole."""
        if generator is None:
            return self.forward(observations), state
        units = self.unit_mean(observations)
        noise = torch.randn(units.shape, generator=generator, device=units.device)
        return self._from_units(torch.addcmul(units, noise, self.log_std.exp())), state

    def log_likelihood(self, observations: Tensor, actions: Tensor) -> Tensor:
        z = (self.to_units(actions) - self.unit_mean(observations)) / self.log_std.exp()
        return -(0.5 * z.square() + self.log_std + 0.5 * math.log(2 * math.pi)).sum(-1)

    def geometry(self, observations: Tensor) -> Geometry:
        precision = (-2 * self.log_std.detach()).exp() / len(observations)
        # Times one: differentiating twice needs outputs that are not the parameters themselves.
        outputs = (self.unit_mean(observations), self.log_std * 1)
        return outputs, lambda change: [change[0] * precision, change[1] * 2.0]

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.mse_loss(outputs, self.to_units(actions))

    @torch.no_grad()
    def match_spread(self, outputs: Tensor, actions: Tensor) -> None:
        std = (outputs - self.to_units(actions)).square().mean(0).sqrt()
        self.log_std.copy_(std.clamp(min=_MIN_STD).log())

    @torch.no_grad()
    def reset_log_std(self, value: float) -> None:
        self.log_std.fill_(value)

    @torch.no_grad()
    def limit_log_std(self, lowest: float) -> None:
        self.log_std.clamp_(min=lowest)

    def exploration(self, observations: Tensor) -> dict[str, float]:
        return {"log_std": float(self.log_std.detach().mean())}


class CategoricalPolicy(NetPolicy):
    """Inside the pipeline its actions are one-hot rows. Column i means `first_action` + i."""

    kind = "categorical_policy"

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        hidden: Sequence[int],
        generator: torch.Generator,
        observation_parts: Mapping[str, int] | None = None,
        first_action: int = 0,
    ):
        sizes = observation_size, action_size
        super().__init__(*sizes, hidden, generator, observation_parts, first_action=first_action)

    def forward(self, observations: Tensor) -> Tensor:
        return self.outputs(observations).argmax(-1) + int(self.config["first_action"])

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        logits = self.outputs(observations)
        if generator is not None:
            logits = logits - torch.empty_like(logits).exponential_(generator=generator).log()
        return functional.one_hot(logits.argmax(-1), logits.shape[-1]).float(), state

    def log_likelihood(self, observations: Tensor, actions: Tensor) -> Tensor:
        return (self.outputs(observations).log_softmax(-1) * actions).sum(-1)

    def geometry(self, observations: Tensor) -> Geometry:
        logits = self.outputs(observations)
        chances = logits.detach().softmax(-1)

        def metric(change: Sequence[Tensor]) -> list[Tensor]:
            centred = change[0] - (chances * change[0]).sum(-1, keepdim=True)
            return [chances * centred / len(observations)]

        return (logits,), metric

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, actions)

    @torch.no_grad()
    def reset_log_std(self, value: float) -> None:
        """It has no std. Shrinking the logits does as much, and keeps the greedy action."""
        for parameter in (self.net.weights[-1], self.net.biases[-1]):
            parameter /= 1 + 4 * math.exp(value)

    @torch.no_grad()
    def exploration(self, observations: Tensor) -> dict[str, float]:
        entropy = torch.special.entr(self.outputs(observations).softmax(-1)).sum(-1)
        return {"entropy": float(entropy.mean())}


def policy_for(task: Task, hidden: Sequence[int], generator: torch.Generator) -> NetPolicy:
    if task.first_action is None:
        return GaussianPolicy.for_task(task, hidden, generator)
    sizes = task.observation_size, task.action_size
    return CategoricalPolicy(*sizes, hidden, generator, task.observation_parts, task.first_action)


def read_policy(path: Path | str, device: torch.device | str = "cpu") -> NetPolicy:
    is_discrete = stored_kind(Path(path)) == CategoricalPolicy.kind
    return (CategoricalPolicy if is_discrete else GaussianPolicy).load(path, device)
