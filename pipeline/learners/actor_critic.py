"""What on-policy learners share: a critic, its advantages, and the order of an update."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout
from ..maths.advantages import generalised_advantages, standardise
from ..nets.policy import NetPolicy
from .config import ActorCriticConfig
from .critic import Critic


class ActorCritic(Stateful, ABC):
    changing: ClassVar[tuple[str, ...]] = ("policy", "critic", "_generator")

    def __init__(self, policy: NetPolicy, config: ActorCriticConfig, generator: torch.Generator):
        self.policy, self._shared, self._generator = policy, config, generator
        size = policy.config["observation_size"]
        self.critic = Critic(size, policy.inputs, config.discount, config.critic, generator)

    @abstractmethod
    def _improve(
        self, observations: Tensor, actions: Tensor, advantages: Tensor, progress: float
    ) -> None:
        """Change the policy, given one row per step and standardised advantages."""

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        values = self.critic(rollout.observations)
        advantages = generalised_advantages(
            rollout.rewards,
            values,
            self.critic(rollout.next_observations),
            rollout.terminated,
            rollout.truncated,
            self._shared.discount,
            self._shared.trace_decay,
        )
        observations = rollout.observations.flatten(0, 1)
        actions = rollout.unclipped_actions.flatten(0, 1)
        self._improve(observations, actions, standardise(advantages.flatten()), progress)
        self.policy.limit_log_std(self._shared.min_log_std)
        return {
            "value_loss": self.critic.regress(observations, (values + advantages).flatten()),
            **self.policy.exploration(observations),
        }
