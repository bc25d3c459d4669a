"""Behaviour cloning on offline data, expert pairs or a mix."""

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.seeds import random_rows
from ..core.statistics import Statistics
from ..core.task import Task
from ..core.types import Demonstrations, Transitions
from ..nets.fit import Fit
from ..nets.normaliser import Normaliser
from ..nets.optimisers import AdamW
from ..nets.policy import NetPolicy, policy_for
from .config import CloningConfig

_RESIDUAL_ROWS = 8192


def new_policy(
    task: Task, statistics: Statistics, config: CloningConfig, generator: torch.Generator
) -> NetPolicy:
    policy = policy_for(task, config.hidden, generator)
    policy.normaliser = Normaliser.from_moments(statistics.observations)
    return policy


def clone(
    policy: NetPolicy,
    offline: Transitions | Demonstrations,
    expert: Demonstrations,
    config: CloningConfig,
    generator: torch.Generator,
) -> Fit:
    """Fit the likeliest action, then match the spread of what is left unexplained."""
    if config.expert_share and not expert.has_actions:
        raise UnderstudyError("expert_share is above 0, but the expert data has no 'actions'")

    def draw(size: int, noise: float) -> tuple[Tensor, Tensor]:
        from_expert = round(size * config.expert_share)
        theirs = random_rows(max(1, len(expert)), (from_expert,), generator)
        logged = random_rows(len(offline), (size - from_expert,), generator)
        sources = (expert, theirs), (offline, logged)
        inputs = policy.inputs(torch.cat([x.observations.index_select(0, i) for x, i in sources]))
        if noise:
            blurred = inputs[:from_expert]
            blurred += noise * torch.randn(blurred.shape, generator=generator, device=inputs.device)
        actions = [x.actions.index_select(0, i) for x, i in sources if len(i)]
        return policy.net(inputs), torch.cat(actions)

    optimiser = AdamW(
        policy.net.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    return Fit(
        policy,
        optimiser,
        lambda: policy.cloning_loss(*draw(config.batch_size, config.expert_input_noise)),
        config.steps,
        anneal=config.anneal,
        generator=generator,
        finish=torch.no_grad()(lambda: policy.match_spread(*draw(_RESIDUAL_ROWS, noise=0))),
    )
