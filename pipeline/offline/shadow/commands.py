"""What a policy would have commanded in recordings, and where that differs from what was."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ...core.task import Task
from ...core.types import Transitions
from ...evaluation.traces import as_given
from ...nets.actor import Actor

_SAME_ACTIONS = 0.03  # the median gap, where the bounds are -1 and 1
_NOTABLE_RANGE, _NOTABLE_SPREAD = 0.1, 0.5  # of a command's range, and of its std in the logs


class Stretch(NamedTuple):
    """In these consecutive rows, one command differs in one way."""

    column: int
    first: int
    last: int


@torch.no_grad()
def shadow_commands(policy: Actor, steps: Transitions, task: Task) -> Tensor:
    """Compute the policy's command at each step, given that the recorded ones came before."""
    states, window = steps.observations, task.state_layout
    if not policy.memory:
        return window.limited(states, policy.act(states)[0])
    firsts = steps.early_rows(1)
    lengths, order = firsts.diff(append=firsts.new_tensor([len(steps)])).sort(descending=True)
    firsts, commands = firsts[order], torch.empty_like(steps.actions)
    own = states.new_zeros(len(firsts), policy.memory)
    for earlier in torch.stack([window.earlier_states(x) for x in states[firsts]], 1):
        own = policy.respond(earlier, own)[1]
    # All episodes go on side by side, and the shortest drop out first.
    for time, ended in enumerate(lengths.bincount().cumsum(0)[:-1].tolist()):
        rows = firsts[: len(firsts) - ended] + time
        commands[rows], own = policy.respond(states[rows], own[: len(rows)])
        own = policy.with_last_action(steps.actions[rows], own.new_ones(len(rows), 1), own)
    return window.limited(states, commands)


def mismatches(policy: Actor, commands: Tensor, steps: Transitions) -> list[float]:
    """Measure each episode's mean gap between commands and actions, or infinity if it is large."""
    gaps = (policy.to_units(commands) - policy.to_units(steps.actions)).abs().mean(-1)
    # The mean tells apart two that agree in most steps, as at a bound or in a choice.
    return [
        float(x.mean()) if max(x.median(), x.mean() / 3) < _SAME_ACTIONS else math.inf
        for x in gaps.tensor_split(steps.early_rows(1)[1:].tolist())
    ]


def policies_behind(
    steps: Transitions, policies: Mapping[str, Actor], task: Task
) -> list[str | None]:
    """Name the policy that acted in each episode, so that recordings need no names or folders."""
    table = [mismatches(x, shadow_commands(x, steps, task), steps) for x in policies.values()]
    gaps, nearest = torch.tensor(table).min(0)
    return [
        [*policies][x] if gap.isfinite() else None for gap, x in zip(gaps, nearest, strict=True)
    ]


def differences(
    commands: Tensor, steps: Transitions, task: Task, logs: Transitions, count: int
) -> tuple[float, list[Stretch]]:
    """Return the share of steps in which a command differs notably, and the largest stretches."""
    gaps = as_given(commands, task) - as_given(steps.actions, task)
    if task.is_discrete:
        pairs = task.action_size * commands.argmax(-1, True) + steps.actions.argmax(-1, True)
        sizes = (gaps != 0).float()
        ways = pairs * (gaps != 0)
    else:
        low, high = task.action_bounds()
        notable = (_NOTABLE_RANGE * (high - low)).minimum(_NOTABLE_SPREAD * logs.actions.std(0))
        sizes = gaps.abs() / notable.clamp(min=1e-9)
        ways = gaps.sign() * (sizes > 1)
    begins = (ways != ways.roll(1, 0)) | (steps.steps_into_episode() == 0)[:, None]
    # The commands follow one another, so that one pass finds the stretches of all.
    begins, weights = begins.T.flatten(), (sizes * (ways != 0)).T.flatten()
    numbers, firsts = begins.cumsum(0) - 1, begins.nonzero()[:, 0]
    totals, lengths = numbers.bincount(weights), numbers.bincount()
    found, count = [], min(count, int((totals > 0).sum()))
    for place in totals.argsort(descending=True, stable=True)[:count]:
        column, first = divmod(int(firsts[place]), len(steps))
        found.append(Stretch(column, first, first + int(lengths[place]) - 1))
    return float((ways != 0).any(-1).float().mean()), found
