"""Settle what the task is: params first, then the preset, then the simulator, then the data."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from ....core.centring import Centring
from ....core.errors import UnderstudyError
from ....core.names import column_names
from ....core.task import HealthyRange, Task
from ....datasets.endings import Endings
from ....datasets.episodes import Episodes
from ....datasets.precision import find_centring
from ....datasets.spaces import action_range, observation_range, spaces_of
from ....dynamics.termination import ENOUGH_EXPLAINED, classify, learn_rule
from ....envs.config import SystemConfig, preset_named
from ....envs.rules import with_given_rule
from ....envs.tasks import USUAL_HORIZON, action_bound, is_preset, named_task

_MAX_FALSE_ALARMS = 0.01
# Data whose episodes are all shorter than this is shuffled, and shows no time limit.
_SHORTEST_HORIZON = 5
# The half-width given to an action that never varies, relative to its size.
_SMALLEST_RANGE = 1e-6


def _with_action_bounds(
    task: Task, system: SystemConfig, offline: Episodes, expert: Episodes
) -> Task:
    if task.is_discrete or offline.widths[1] != task.action_size:
        return task
    is_open = not np.isfinite([task.action_low, task.action_high]).all()
    recorded = action_range(offline, expert) if is_open else (0, 0)
    low = action_bound(system.action_low, task.action_low, recorded[0], "action_low")
    high = action_bound(system.action_high, task.action_high, recorded[1], "action_high")
    if (low > high).any():
        raise UnderstudyError(f"system.action_low is {low}, which is above action_high, {high}")
    margin = _SMALLEST_RANGE * np.maximum(1, np.abs(low)) * (low == high)
    return replace(
        task, action_low=tuple((low - margin).tolist()), action_high=tuple((high + margin).tolist())
    )


def settle_spaces(
    name: str | None, system: SystemConfig, offline: Episodes, expert: Episodes
) -> Task:
    recorded = offline.observation_parts or expert.observation_parts
    if not (task := named_task(name, system, recorded)):
        task = replace(spaces_of(offline, expert, system.discrete), has_simulator=False)
    elif task.observation_parts and recorded and set(recorded) != set(task.observation_parts):
        offline.warnings.append(
            f"its observations ({', '.join(recorded)}) are matched in that order with the "
            f"simulator's ({', '.join(task.observation_parts)})"
        )
    longest = max(int(x.lengths.max()) for x in (offline, expert))
    return replace(
        _with_action_bounds(task, system, offline, expert),
        horizon=system.horizon
        or task.horizon
        or (longest if longest >= _SHORTEST_HORIZON else USUAL_HORIZON),
        observation_parts=task.observation_parts or recorded,
        action_parts=offline.action_parts,
        period=offline.period or expert.period,
        # A preset's teachers and reward take true values.
        centring=Centring() if preset_named(name) else find_centring(offline),
        training_range=observation_range(offline, expert),
    )


@dataclass(frozen=True)
class RuleCheck:
    """How a termination rule fares on the data."""

    source: str  # preset, params or data
    endings: int
    explained: float | None  # share of the recorded endings at which the rule ends an episode
    false_alarms: float  # share of the other states at which it does
    warnings: list[str] = field(default_factory=list)


def _check(task: Task, endings: Endings, source: str) -> RuleCheck:
    def share(states: Any) -> float:
        return float(task.terminated(torch.from_numpy(states)).float().mean()) if len(states) else 0

    count = len(endings.falls)
    check = RuleCheck(source, count, share(endings.falls) if count else None, share(endings.living))
    if check.false_alarms > _MAX_FALSE_ALARMS:
        check.warnings.append(
            f"the termination rule ends an episode in {check.false_alarms:.0%} of the recorded "
            "states in which it went on. Is it the wrong way round, or for another system?"
        )
    if (
        source == "data"
        and endings.are_flagged
        and count
        and (check.explained or 0) < ENOUGH_EXPLAINED
    ):
        check.warnings.append(
            f"the learned termination rule explains only {check.explained:.0%} of the {count} "
            "recorded terminations. Give the rule in system.healthy or system.terminated"
        )
    return check


def _in_true_values(rule: HealthyRange, centring: Centring) -> HealthyRange:
    """Convert a learned bound on one column from centred values to true ones."""
    if not centring:
        return rule
    origin, unit = centring.origin[rule.columns.start], centring.unit[rule.columns.start]
    return replace(rule, low=origin + unit * rule.low, high=origin + unit * rule.high)


def _in_words(task: Task) -> str:
    names = column_names(task.observation_parts, task.observation_size, "observation")
    return " or ".join(
        f"{names[x.columns.start]} is "
        + (f"below {x.low:.4g}" if np.isfinite(x.low) else f"above {x.high:.4g}")
        for x in task.healthy
    )


def settle_termination(
    task: Task,
    system: SystemConfig,
    endings: Endings,
    has_successes: bool,
    generator: torch.Generator,
) -> tuple[Task, RuleCheck]:
    """Settle the rule that explains the failures in `endings`: given, preset or learned."""
    if (ruled := with_given_rule(task, system)) is not task:
        if has_successes and system.healthy and not system.terminated and endings.are_flagged:
            others = endings.only(~ruled.terminated(torch.from_numpy(endings.falls)).numpy())
            ruled = replace(ruled, ends=classify(others, generator))
        return ruled, _check(ruled, endings, "params")
    if is_preset(task):
        return task, _check(task, endings, "preset")
    rule = learn_rule(endings, generator)
    healthy = tuple(_in_true_values(x, task.centring) for x in rule.healthy)
    task = replace(task, healthy=healthy, ends=rule.classifier)
    check = _check(task, endings, "data")
    if healthy and not endings.are_flagged:
        check.warnings.append(
            f"{check.endings} episodes are shorter than the longest, and most end where "
            f"{_in_words(task)}, which no other reaches. That is taken for a failure. If it is "
            "none, set system.healthy to the true limits or to [], or state it in goal.reach"
        )
    return task, check
