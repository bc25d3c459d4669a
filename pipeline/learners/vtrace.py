"""IMPALA's update: an actor-critic step on steps that an older policy took."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Batch, Metrics
from ..maths.advantages import standardise
from ..maths.vtrace import vtrace
from ..nets.descent import Descent
from ..nets.policy import NetPolicy
from .config import VTraceConfig
from .critic import Critic


@dataclass(frozen=True)
class Unroll(Batch):
    """(B, T) steps, as small as they can travel: pixels are bytes, and none is sent twice."""

    observations: Tensor
    actions: Tensor  # as drawn, in the policy's units
    log_likelihoods: Tensor  # of those, under the actor's policy
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    starts: Tensor  # an episode's first step
    first_states: Tensor  # (B, memory)
    successors: Tensor  # (K, O): the next observations where `cuts` is true


def cuts(truncated: Tensor) -> Tensor:
    """Mark the (B, T) steps whose value must be bootstrapped from outside the unroll."""
    is_cut = truncated.clone()
    is_cut[:, -1] = True
    return is_cut


class VTrace(Stateful):
    state_fields = ("policy", "critic", "_descent")

    def __init__(self, policy: NetPolicy, config: VTraceConfig, generator: torch.Generator):
        self.policy, self._config = policy, config
        width, discount = policy.trunk.width, config.discount
        self.critic = Critic(width, policy.features, discount, config.critic, generator)
        self._descent = Descent(
            [*policy.parameters(), *self.critic.parameters()],
            config.learning_rate,
            config.optimiser,
            config.epsilon,
            config.max_gradient_norm,
        )

    def _features(self, unroll: Unroll) -> Tensor:
        trunk, inputs = self.policy.trunk, self.policy.inputs(unroll.observations.float())
        if trunk.memory:
            return trunk.unroll(inputs, unroll.first_states, unroll.starts)
        features: Tensor = trunk(inputs)
        return features

    @torch.no_grad()
    def _targets(self, unroll: Unroll, features: Tensor, ratios: Tensor) -> tuple[Tensor, Tensor]:
        config, is_cut = self._config, cuts(unroll.truncated)
        values = self.critic.estimates(features).squeeze(-1)
        beyond = self.policy.features(unroll.successors.float(), features[is_cut])
        next_values = values.roll(-1, 1)
        next_values[is_cut] = self.critic.estimates(beyond).squeeze(-1)
        targets, advantages = vtrace(
            unroll.rewards.T,
            values.T,
            next_values.T,
            ratios.T if config.correct else torch.ones_like(ratios.T),
            unroll.terminated.T,
            unroll.truncated.T,
            config.discount,
            config.rho_limit,
            config.trace_limit,
            config.trace_decay,
        )
        return targets.T, standardise(advantages.T) if config.standardise else advantages.T

    def update(self, unroll: Unroll, progress: float) -> Metrics:
        config, features = self._config, self._features(unroll)
        distribution = self.policy.distribution(features)
        log_likelihoods = distribution.log_likelihood(unroll.actions)
        ratios = (log_likelihoods.detach() - unroll.log_likelihoods).exp()
        targets, advantages = self._targets(unroll, features, ratios)
        value_loss = self.critic.loss(self.critic.prediction(features, unroll.actions), targets)
        entropy = distribution.entropy()
        objective = (log_likelihoods * advantages).mean() + config.entropy_weight * entropy
        self._descent.set_rate(config.rate_at(progress))
        self._descent.step(config.value_weight * value_loss - objective)
        self.policy.limit_log_std(config.min_log_std, config.max_log_std)
        shown = {"value_loss": value_loss, "entropy": entropy, "rho": ratios.clamp(max=1).mean()}
        return {name: float(x.detach()) for name, x in shown.items()}
