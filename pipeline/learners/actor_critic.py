"""What on-policy learners share: a critic, its advantages, and the order of an update."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, RecurrentRollout, Rollout
from ..maths.advantages import generalised_advantages, standardise, tree_backup
from ..nets.distributions import Categorical, Distribution
from ..nets.policy import NetPolicy
from .config import ActorCriticConfig
from .critic import Critic
from .samples import Samples


class ActorCritic(Stateful, ABC):
    state_fields: ClassVar[tuple[str, ...]] = ("policy", "critic", "_generator")

    def __init__(self, policy: NetPolicy, config: ActorCriticConfig, generator: torch.Generator):
        self.policy, self._shared, self._generator = policy, config, generator
        outputs = policy.config["action_size"] if config.critic.kind == "q" else 1
        self.critic = Critic(
            policy.trunk.width, policy.features, config.discount, config.critic, generator, outputs
        )

    @abstractmethod
    def _improve(self, samples: Samples, progress: float) -> Metrics:
        """Change the policy. Unless that reports a `value_loss`, the critic regresses next."""

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        samples = self._samples(rollout)
        length = self._shared.sequence_length or len(rollout)
        steps = samples.as_steps()
        metrics = self._improve(
            samples.as_sequences(length) if self.policy.memory else steps, progress
        )
        self.policy.limit_log_std(self._shared.min_log_std, self._shared.max_log_std)
        if "value_loss" not in metrics:
            metrics["value_loss"] = self.critic.regress(
                rollout.observations.flatten(0, 1), steps.returns, steps.actions, steps.states
            )
        return metrics | self.policy.exploration(rollout.observations, samples.states)

    @torch.no_grad()
    def _samples(self, rollout: Rollout) -> Samples:
        """Turn a rollout into (T, B) samples with returns and advantages."""
        policy, trunk = self.policy, self.policy.trunk
        inputs, next_inputs = map(policy.inputs, (rollout.observations, rollout.next_observations))
        states = rollout.states if isinstance(rollout, RecurrentRollout) else inputs[..., :0]
        features = trunk(inputs, states)
        distribution = policy.distribution(features)
        actions = policy.to_units(rollout.unclipped_actions)
        # A GRU goes on from this step's state, so a cut-short episode's last value has its past.
        returns, advantages = self._targets(
            rollout, distribution, features, trunk(next_inputs, features)
        )
        return Samples(
            inputs=inputs,
            next_inputs=next_inputs,
            actions=actions,
            log_likelihoods=distribution.log_likelihood(actions),
            advantages=standardise(advantages) if self._shared.standardise else advantages,
            returns=returns,
            states=states,
            starts=rollout.episode_steps == 1,
        )

    def _targets(
        self, rollout: Rollout, now: Distribution, features: Tensor, next_features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the critic's targets and the advantages."""
        config, ends = self._shared, (rollout.terminated, rollout.truncated)
        said, said_next = self.critic.estimates(features), self.critic.estimates(next_features)
        if config.critic.kind == "value":
            values, next_values = said[..., 0], said_next[..., 0]
            advantages = generalised_advantages(
                rollout.rewards, values, next_values, *ends, config.discount, config.trace_decay
            )
            return values + advantages, advantages
        after = self.policy.distribution(next_features)
        assert isinstance(now, Categorical) and isinstance(after, Categorical)
        values, next_values = (now.chances * said).sum(-1), (after.chances * said_next).sum(-1)
        taken, chances = ((x * rollout.actions).sum(-1) for x in (said, now.chances))
        returns = tree_backup(rollout.rewards, taken, next_values, chances, *ends, config.discount)
        return returns, returns - values

    def _with_entropy(self, objective: Tensor, distribution: Distribution) -> Tensor:
        weight = self._shared.entropy_weight
        return objective + weight * distribution.entropy() if weight else objective
