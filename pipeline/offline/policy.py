"""A new tracking policy that suits the data, and its warm start by cloning."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..core.seeds import random_rows
from ..core.task import Task
from ..core.types import Transitions, thinned
from ..learners.config import CloningConfig
from ..nets.fit import Fit
from ..nets.optimisers import AdamW
from ..nets.tracking_policy import TrackingPolicy
from .objectives.aims import Aims

_ROWS = 50_000


def largest_moves(recordings: Sequence[Transitions]) -> Tensor:
    """The most that each command changed in one step."""
    moves = [x.actions.diff(dim=0)[~x.ended[:-1]].abs() for x in recordings]
    return torch.cat([*moves, 0 * recordings[0].actions[:1]]).amax(0)


def new_policy(
    task: Task,
    aims: Aims,
    recordings: Sequence[Transitions],
    hidden: Sequence[int],
    has_state: bool,
    generator: torch.Generator,
) -> TrackingPolicy:
    """Make an untrained policy that takes its scales and its largest moves from the recordings."""
    steps = Transitions.concatenate([thinned(x, _ROWS) for x in recordings])
    count, (low, high) = len(aims.tracked), task.action_bounds(steps.actions.device)
    shape = {"errors": count, "wraps": aims.errors.wraps, "has_state": has_state}
    policy = TrackingPolicy.for_task(task, hidden, generator, **shape).to(steps.actions.device)
    policy.errors.load_state_dict(aims.errors.state_dict())
    moves = largest_moves(recordings)
    # A rate that the user gave is the window's to enforce, and isolated steps show none.
    is_free = (moves == 0) | bool(task.state_layout.max_change)
    policy.max_change = (2 * (high - low)).where(is_free, moves)
    policy.commands.set(steps.actions.mean(0), steps.actions.std(0))
    spreads, centres = torch.std_mean(policy.raw_features(steps.observations), 0)
    # The saturated errors and the integrals have a scale of their own.
    spreads[len(spreads) - 2 * count :], centres[len(spreads) - 2 * count :] = 1, 0
    policy.normaliser.set(centres, spreads)
    with torch.no_grad():
        policy.net.weights[0][_unseen_in_cloning(policy)] = 0
    return policy


def _unseen_in_cloning(policy: TrackingPolicy) -> list[int]:
    """List the features hidden from a clone: integrals, and past actions that it would repeat."""
    width = len(policy.linear)
    return [*policy.window.action_columns, *range(width - policy.config["errors"], width)]


def clone(
    policy: TrackingPolicy,
    logs: Transitions,
    expert: Transitions | None,
    config: CloningConfig,
    generator: torch.Generator,
) -> Fit:
    from_expert = round(config.batch_size * config.expert_share) if expert else 0
    sources = [(thinned(logs, _ROWS), config.batch_size - from_expert)]
    sources += [(thinned(expert, _ROWS), from_expert)] if expert else []
    tables = [policy.features(steps.observations) for steps, _ in sources]
    is_seen = torch.ones_like(tables[0][0])
    is_seen[_unseen_in_cloning(policy)] = 0

    def loss() -> Tensor:
        rows = [random_rows(len(steps), (count,), generator) for steps, count in sources]
        features = torch.cat([table[x] for table, x in zip(tables, rows, strict=True)])
        blurred = features[len(rows[0]) :]
        noise = torch.randn(blurred.shape, generator=generator, device=generator.device)
        blurred += config.expert_input_noise * noise
        actions = torch.cat([steps.actions[x] for (steps, _), x in zip(sources, rows, strict=True)])
        return policy.cloning_loss(features * is_seen, actions)

    rate, decay = config.learning_rate, config.weight_decay
    optimiser = AdamW(policy.parameters(), rate, weight_decay=decay, fused=True)
    return Fit(policy, optimiser, loss, config.steps, anneal=config.anneal, generator=generator)
