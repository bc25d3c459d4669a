"""Policies with a likelihood, which cloning and policy gradients train."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.task import Task
from .actor import Actor, BoundedActor
from .distributions import Categorical, Distribution, Gaussian
from .weights import stored_kind

_MIN_STD = 0.01


class NetPolicy(Actor, ABC):
    @abstractmethod
    def distribution(self, features: Tensor) -> Distribution:
        """Return the distribution over actions, in the units of `to_units`."""

    def log_likelihood(self, observations: Tensor, actions: Tensor) -> Tensor:
        return self.distribution(self.features(observations)).log_likelihood(self.to_units(actions))

    @abstractmethod
    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor: ...

    def robust_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        """Return a cloning loss that tolerates some actions being far off."""
        return self.cloning_loss(outputs, actions)

    @abstractmethod
    def reset_log_std(self, value: float) -> None:
        """Make a cloned policy explore again."""

    @torch.no_grad()
    def exploration(self, observations: Tensor, state: Tensor | None = None) -> dict[str, float]:
        """Report how random the policy is, for the log."""
        return {"entropy": float(self.distribution(self.features(observations, state)).entropy())}

    def match_spread(self, outputs: Tensor, actions: Tensor) -> None:
        """After cloning, set the policy's spread to that of its errors on these actions."""

    def limit_log_std(self, lowest: float, highest: float | None = None) -> None:
        """Keep a policy in training from turning deterministic, or wild."""


class GaussianPolicy(BoundedActor, NetPolicy):
    kind = "gaussian_policy"

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        hidden: Sequence[int],
        generator: torch.Generator,
        observation_parts: Mapping[str, int] | None = None,
        **config: Any,
    ):
        super().__init__(
            observation_size, action_size, hidden, generator, observation_parts, **config
        )
        self.log_std = nn.Parameter(torch.zeros(action_size))

    def unit_mean(self, observations: Tensor) -> Tensor:
        return self.outputs(observations)

    def distribution(self, features: Tensor) -> Gaussian:
        return Gaussian(self.net(features), self.log_std)

    def command(self, features: Tensor) -> Tensor:
        return self.from_units(self.net(features).clamp(-1, 1))

    def choose(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        if generator is None:
            return self.command(features)
        units = self.net(features)
        noise = torch.randn(units.shape, generator=generator, device=units.device)
        return self.from_units(torch.addcmul(units, noise, self.log_std.exp()))

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.mse_loss(outputs, self.to_units(actions))

    def robust_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.l1_loss(outputs, self.to_units(actions))

    @torch.no_grad()
    def match_spread(self, outputs: Tensor, actions: Tensor) -> None:
        std = (outputs - self.to_units(actions)).square().mean(0).sqrt()
        self.log_std.copy_(std.clamp(min=_MIN_STD).log())

    @torch.no_grad()
    def reset_log_std(self, value: float) -> None:
        self.log_std.fill_(value)

    @torch.no_grad()
    def limit_log_std(self, lowest: float, highest: float | None = None) -> None:
        self.log_std.clamp_(lowest, highest)

    def exploration(self, observations: Tensor, state: Tensor | None = None) -> dict[str, float]:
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
        **config: Any,
    ):
        shape = observation_size, action_size, hidden
        super().__init__(*shape, generator, observation_parts, first_action=first_action, **config)

    def distribution(self, features: Tensor) -> Categorical:
        return Categorical(self.net(features))

    def command(self, features: Tensor, sample: bool = False) -> Tensor:
        logits: Tensor = self.net(features)
        if sample:  # ONNX can hold no generator, so this is the one use of torch's own.
            logits = logits - (-torch.rand_like(logits).log()).log()
        return torch.tensor(self.choices, device=logits.device)[logits.argmax(-1)]

    def choose(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        logits = self.net(features)
        if generator is not None:
            logits = logits - torch.empty_like(logits).exponential_(generator=generator).log()
        return functional.one_hot(logits.argmax(-1), logits.shape[-1]).float()

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, actions)

    @torch.no_grad()
    def reset_log_std(self, value: float) -> None:
        """Shrink the logits in place of a std. That adds randomness and keeps the greedy action."""
        for parameter in (self.net.weights[-1], self.net.biases[-1]):
            parameter /= 1 + 4 * math.exp(value)


def policy_for(
    task: Task,
    hidden: Sequence[int],
    generator: torch.Generator,
    **config: Any,
) -> NetPolicy:
    if task.first_action is None:
        return GaussianPolicy.for_task(task, hidden, generator, **config)
    return CategoricalPolicy.for_task(
        task, hidden, generator, first_action=task.first_action, **config
    )


def read_policy(path: Path | str, device: torch.device | str = "cpu") -> NetPolicy:
    is_discrete = stored_kind(Path(path)) == CategoricalPolicy.kind
    return (CategoricalPolicy if is_discrete else GaussianPolicy).load(path, device)
