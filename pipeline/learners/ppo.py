"""Proximal policy optimisation with the clipped objective (Schulman et al., 2017)."""

import torch
from torch import Tensor

from ..nets.policy import NetPolicy
from .actor_critic import ActorCritic
from .config import PPOConfig


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    ratios = log_ratios.exp()
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()


class PPO(ActorCritic):
    changing = (*ActorCritic.changing, "_optimiser")

    def __init__(self, policy: NetPolicy, config: PPOConfig, generator: torch.Generator):
        super().__init__(policy, config, generator)
        self._config = config
        self._optimiser = torch.optim.Adam(policy.parameters(), config.learning_rate, fused=True)

    def _improve(
        self, observations: Tensor, actions: Tensor, advantages: Tensor, progress: float
    ) -> None:
        config, generator = self._config, self._generator
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * (1 - progress)
        with torch.no_grad():
            before = self.policy.log_likelihood(observations, actions)
        for _ in range(config.epochs):
            order = torch.randperm(len(actions), generator=generator, device=generator.device)
            for rows in order.split(config.batch_size):
                now = self.policy.log_likelihood(observations[rows], actions[rows])
                self._optimiser.zero_grad()
                (-clipped_surrogate(now - before[rows], advantages[rows], config.clip)).backward()
                torch.nn.utils.clip_grad_norm_(self.policy.parameters(), config.max_gradient_norm)
                self._optimiser.step()
