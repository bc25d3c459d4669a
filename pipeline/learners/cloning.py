"""Behaviour cloning on offline data, expert pairs or a mix."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.statistics import Statistics
from ..core.task import Task
from ..core.types import Demonstrations, Metrics, Transitions
from ..nets.fit import fit
from ..nets.normaliser import Normaliser
from ..nets.policy import GaussianPolicy
from .config import CloningConfig

_RESIDUAL_ROWS = 8192
_MIN_STD = 0.01


def new_policy(
    task: Task, statistics: Statistics, config: CloningConfig, generator: torch.Generator
) -> GaussianPolicy:
    policy = GaussianPolicy.for_task(task, config.hidden, generator)
    policy.normaliser = Normaliser.from_moments(statistics.observations)
    return policy


def clone(
    policy: GaussianPolicy,
    offline: Transitions,
    expert: Demonstrations,
    config: CloningConfig,
    generator: torch.Generator,
) -> Iterator[Metrics]:
    """Regress the mean action, then set the std to that of what is left unexplained."""

    def draw(size: int, noise: float) -> tuple[Tensor, Tensor]:
        from_expert = round(size * config.expert_share)
        theirs = random_rows(len(expert), (from_expert,), generator)
        logged = random_rows(len(offline), (size - from_expert,), generator)
        inputs = policy.inputs(
            torch.cat([expert.observations[theirs], offline.observations[logged]])
        )
        if noise:
            blurred = inputs[:from_expert]
            blurred += noise * torch.randn(blurred.shape, generator=generator, device=inputs.device)
        actions = torch.cat([expert.actions[theirs], offline.actions[logged]])
        return policy.net(inputs), policy.to_units(actions)

    optimiser = torch.optim.AdamW(
        policy.net.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    yield from fit(
        policy,
        optimiser,
        lambda: functional.mse_loss(*draw(config.batch_size, config.expert_input_noise)),
        config.steps,
        anneal=config.anneal,
    )
    with torch.no_grad():
        means, targets = draw(_RESIDUAL_ROWS, noise=0)
        policy.log_std.copy_((means - targets).square().mean(0).sqrt().clamp(min=_MIN_STD).log())
