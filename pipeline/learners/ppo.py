"""Proximal policy optimisation with the clipped objective (Schulman et al., 2017)."""

import torch
from torch import Tensor

from ..core.types import Demonstrations
from ..nets.policy import NetPolicy
from .cloning_term import with_cloning_term
from .config import PPOConfig, ReconstructionConfig
from .policy_gradient import PolicyGradient
from .samples import Samples


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    ratios = log_ratios.exp()
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()


class PPO(PolicyGradient):
    """With `demonstrations`, their log-likelihood joins the objective as the cloning term."""

    def __init__(
        self,
        policy: NetPolicy,
        config: PPOConfig,
        generator: torch.Generator,
        demonstrations: Demonstrations | None = None,
        reconstruction: ReconstructionConfig | None = None,
    ):
        super().__init__(policy, config, generator, reconstruction)
        self._config, self._demonstrations = config, demonstrations

    def _objective(self, log_likelihoods: Tensor, batch: Samples, progress: float) -> Tensor:
        config, log_ratios = self._config, log_likelihoods - batch.log_likelihoods
        surrogate = clipped_surrogate(log_ratios, batch.advantages, config.clip_at(progress))
        return with_cloning_term(
            surrogate, self.policy, self._demonstrations, config, progress, self._generator
        )
