"""Implicit Q-learning (Kostrikov et al., 2022): clone the logged actions, the better ones more."""

import copy

import torch
from torch import Tensor

from ..core.seeds import random_rows, weights_generator
from ..core.state import Stateful
from ..core.types import Experience, Metrics
from ..nets.descent import Descent, flattened
from ..nets.mlp import MLP
from ..nets.policy import NetPolicy
from ..nets.precision import large_products
from .config import IQLConfig
from .critic import twin_critics

_LARGEST_WEIGHT = 100.0
_LOG_STD_BOUNDS = -5.0, 2.0


def expectile_loss(errors: Tensor, expectile: float) -> Tensor:
    return (torch.where(errors > 0, expectile, 1 - expectile) * errors.square()).mean()


class IQL(Stateful):
    """IQL values only actions in the data, so it needs no model."""

    state_fields = (
        *("policy", "critics", "value", "_targets"),
        *("_critic_descent", "_descent", "_generator"),
    )

    def __init__(
        self, policy: NetPolicy, data: Experience, config: IQLConfig, generator: torch.Generator
    ):
        self.policy, self._data, self._config, self._generator = policy, data, config, generator
        states, actions = data.observations.shape[1], data.actions.shape[1]
        self.critics = twin_critics(states + actions, config.hidden, False, generator)
        self.value = MLP([states, *config.hidden, 1], "relu", weights_generator(generator))
        self.value.to(generator.device)
        self._targets = copy.deepcopy(self.critics).requires_grad_(False)
        self._flat_targets = flattened(list(self._targets.parameters()))
        critics = [*self.critics.parameters(), *self.value.parameters()]
        self._critic_descent = Descent(critics, config.learning_rate)
        self._descent = Descent(policy.parameters(), config.learning_rate)

    @large_products()
    def advance(self, progress: float) -> Metrics:
        """Update the critics and the policy on one minibatch."""
        config, policy = self._config, self.policy
        batch = self._data[random_rows(len(self._data), (config.batch_size,), self._generator)]
        inputs, units = policy.inputs(batch.observations), policy.to_units(batch.actions)
        pairs = torch.cat([inputs, units], -1).expand(2, -1, -1)
        with torch.no_grad():
            after = self.value(policy.inputs(batch.next_observations))[:, 0]
            targets = batch.rewards + config.discount * after.masked_fill(batch.terminated, 0)
        values = self.value(inputs)[:, 0]
        advantages = self._targets(pairs)[..., 0].amin(0) - values
        value_loss = (self.critics(pairs)[..., 0] - targets).square().mean()
        self._critic_descent.step(value_loss + expectile_loss(advantages, config.expectile))
        followed = self._critic_descent.flat[: len(self._flat_targets)]
        self._flat_targets.lerp_(followed, config.target_rate)

        exponents = config.inverse_temperature * advantages.detach()
        weights = exponents.exp().clamp(max=_LARGEST_WEIGHT)
        self._descent.set_rate(config.learning_rate * (1 - progress))
        self._descent.step(-(weights * policy.distribution(inputs).log_likelihood(units)).mean())
        policy.limit_log_std(*_LOG_STD_BOUNDS)
        return {"value_loss": float(value_loss.detach()), "value": float(values.detach().mean())}
