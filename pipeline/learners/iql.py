"""Implicit Q-learning (Kostrikov et al., 2022): clone the logged actions, the better ones more."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor

from ..core.seeds import random_rows, weights_generator
from ..core.state import Training
from ..core.types import Experience, Metrics
from ..nets.descent import Descent, flattened
from ..nets.fit import REPORTS
from ..nets.mlp import MLP
from ..nets.policy import NetPolicy
from ..nets.precision import large_products
from .config import IQLConfig
from .critic import twin_critics

_LARGEST_WEIGHT = 100.0
_LOG_STD_BOUNDS = -5.0, 2.0


def expectile_loss(errors: Tensor, expectile: float) -> Tensor:
    return (torch.where(errors > 0, expectile, 1 - expectile) * errors.square()).mean()


class IQL(Training):
    """IQL values only actions in the data, so it needs no model. Its `step` counts updates."""

    state_fields = (
        *("policy", "critics", "value", "_targets"),
        *("_critic_descent", "_descent", "_generator", "_updates"),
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
        self._descent, self._updates = Descent(policy.parameters(), config.learning_rate), 0

    @large_products()
    def _update(self, batch: Experience) -> tuple[Tensor, Tensor]:
        config, policy = self._config, self.policy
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

        weights = (
            (config.inverse_temperature * advantages.detach()).exp().clamp(max=_LARGEST_WEIGHT)
        )
        self._descent.set_rate(config.learning_rate * (1 - self._updates / config.updates))
        self._descent.step(-(weights * policy.distribution(inputs).log_likelihood(units)).mean())
        policy.limit_log_std(*_LOG_STD_BOUNDS)
        return value_loss.detach(), values.detach()

    def steps(self) -> Iterator[Metrics]:
        config = self._config
        while self._updates < config.updates:
            rows = random_rows(len(self._data), (config.batch_size,), self._generator)
            value_loss, values = self._update(self._data[rows])
            self._updates += 1
            if self._updates * REPORTS % config.updates < REPORTS:
                yield {
                    "step": self._updates,
                    "value_loss": float(value_loss),
                    "value": float(values.mean()),
                }
            else:
                yield {}
