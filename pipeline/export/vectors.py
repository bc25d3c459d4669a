"""A short episode with faults and a handover, by which a compiled export checks itself."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..nets.guard import LARGEST
from .description import Description

_STEPS, _MANUAL, _WOBBLE = 32, (3, 4), 0.01
_FAULTS = {8: torch.nan, 12: torch.inf, 16: -9999.0, **dict.fromkeys(range(21, 26), torch.nan)}


class Vector(NamedTuple):
    readings: list[float]  # They are true values, not less their origin.
    applied: list[float] | None  # Another controller gave this command a step ago.
    commands: list[float]
    status: list[float]


@torch.no_grad()
def vectors(policy: Description) -> list[Vector]:
    """Record Python's results for readings that wobble about the middle of the data."""
    controller, size = policy.controller, len(policy.observations)
    facts, jumps = policy.facts, controller.guard.limits.jump
    low, high = torch.tensor(
        facts.get("training_range", [[-1] * size, [1] * size]), dtype=torch.float64
    )
    units = torch.tensor(controller.centring.unit or [1.0] * size)
    sizes = (high - low).minimum(torch.tensor(jumps or [LARGEST] * size) * units)
    safe, state = torch.tensor([facts["safe_action"]]).float(), torch.zeros(1, controller.memory)
    is_true_double = torch.tensor([bool(x.origin) for x in policy.observations])
    found = []
    for step in range(_STEPS):
        true: Tensor = (low + high) / 2 + _WOBBLE * sizes * (step + torch.arange(size)).sin()
        true = true.where(is_true_double, true.float().double())
        true[step // 16 % size] = _FAULTS.get(step, float(true[step // 16 % size]))
        if is_manual := step in _MANUAL:
            state = controller.with_last_action(safe[0] if policy.actor.choices else safe, state)
        commands, state, status = controller.step(controller.relative(true[None]), state, False)
        applied = safe[0].tolist() if is_manual else None
        found.append(
            Vector(true.tolist(), applied, commands.flatten().tolist(), status[0].tolist())
        )
    return found


def command_sizes(policy: Description) -> list[float]:
    """Return the sizes against which differences between two targets' commands are measured."""
    bounds = policy.facts.get("action_bounds", [[0.0], [1.0]])
    return [max(high - low, abs(low), abs(high)) for low, high in zip(*bounds, strict=True)]
