"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018)."""

import copy
import math

import torch
from torch import Tensor, nn

from ..core.state import Stateful
from ..core.types import Experience, Metrics
from ..nets.descent import Descent, flattened
from ..nets.mlp import MLP
from ..nets.precision import large_products
from ..nets.squashed import SquashedPolicy
from .config import SACConfig
from .critic import twin_critics


class SAC(Stateful):
    state_fields = (
        *("policy", "critics", "_targets", "_log_temperature"),
        *("_actor_descent", "_critic_descent", "_generator"),
    )

    def __init__(self, policy: SquashedPolicy, config: SACConfig, generator: torch.Generator):
        self.policy, self._config, self._generator = policy, config, generator
        device, actions = generator.device, policy.config["action_size"]
        inputs = policy.config["observation_size"] + actions
        self.critics = twin_critics(inputs, config.critic_hidden, config.mixed_precision, generator)
        self._targets = copy.deepcopy(self.critics).requires_grad_(False)
        self._log_temperature = nn.ParameterList([torch.tensor(math.log(config.temperature))])
        self._log_temperature.to(device)
        self._target_entropy = -actions if config.target_entropy is None else config.target_entropy
        trained = list(policy.parameters())
        if config.learn_temperature and not config.deterministic:
            trained += self._log_temperature
        self._actor_descent = Descent(trained, config.learning_rate)
        self._critic_descent = Descent(self.critics.parameters(), config.critic_learning_rate)
        self._flat_targets = flattened(list(self._targets.parameters()))

    @staticmethod
    def _values(critics: MLP, inputs: Tensor, units: Tensor) -> Tensor:
        values: Tensor = critics(torch.cat([inputs, units], -1).expand(2, -1, -1))
        return values.squeeze(-1)

    def values(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Return both critics' values, (2, N)."""
        policy = self.policy
        return self._values(self.critics, policy.inputs(observations), policy.to_units(actions))

    @large_products()
    def update(self, batch: Experience) -> Metrics:
        config, policy, log_temperature = self._config, self.policy, self._log_temperature[0]
        temperature = log_temperature.detach().exp()
        with torch.no_grad():
            inputs = policy.inputs(batch.next_observations)
            units, log_density = policy.sample(inputs, self._generator, config.mixed_precision)
            after = self._values(self._targets, inputs, units).amin(0) - temperature * log_density
            targets = batch.rewards + config.discount * after.masked_fill(batch.terminated, 0)
        value_loss = (self.values(batch.observations, batch.actions) - targets).square().mean()
        self._critic_descent.step(value_loss)

        inputs = policy.inputs(batch.observations)
        if config.deterministic:
            units, log_density = policy.unit_mode(inputs), torch.zeros_like(targets)
        else:
            units, log_density = policy.sample(inputs, self._generator, config.mixed_precision)
        value = self._values(self.critics, inputs, units).amin(0).mean()
        entropy = -log_density.mean()
        surplus = entropy.detach() - self._target_entropy
        self._actor_descent.step(log_temperature * surplus - temperature * entropy - value)

        self._flat_targets.lerp_(self._critic_descent.flat, config.target_rate)
        logged = torch.stack([value_loss, value, entropy, temperature]).tolist()
        return dict(zip(("value_loss", "value", "entropy", "temperature"), logged, strict=True))
