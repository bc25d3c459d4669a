"""The pull towards demonstrated actions that MILO adds to a policy's objective."""

import torch
from torch import Tensor

from ..core.seeds import random_subset
from ..core.types import Demonstrations
from ..nets.policy import NetPolicy
from .config import CloningTermConfig

_MAX_EXPERT_ROWS = 4096


def with_cloning_term(
    objective: Tensor,
    policy: NetPolicy,
    expert: Demonstrations | None,
    config: CloningTermConfig,
    progress: float,
    generator: torch.Generator,
) -> Tensor:
    weight = config.cloning_weight * (1 - progress * config.cloning_fade)
    if expert is None or not expert.has_actions or weight == 0:
        return objective
    if len(expert) > _MAX_EXPERT_ROWS:
        expert = expert[random_subset(len(expert), _MAX_EXPERT_ROWS, generator)]
    return objective + weight * policy.log_likelihood(expert.observations, expert.actions).mean()
