"""Fit the guard that every policy for the task then carries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....core.config import as_list
from ....core.errors import UnderstudyError
from ....core.names import column_names, find_columns
from ....core.task import Task
from ....core.types import Transitions
from ....datasets.episodes import Array, Episodes
from ....datasets.prepare import gather
from ....datasets.states import with_past
from ....envs.config import SystemConfig
from ....envs.tasks import action_bound
from ....nets.guard import Limits
from ....nets.guard_fit import fit_guard
from ....offline.config import Goal
from ....offline.objectives.aims import Columns
from ....project.console import say

_ROWS, _STRETCH = 100_000, 2000


def _safe_action(task: Task, given: float | list[float] | None) -> list[float] | None:
    """Check the user's safe action, and make it one-hot if actions are discrete."""
    if given is None:
        return None
    if choices := task.discrete_actions:
        if len(as_list(given)) > 1 or as_list(given)[0] not in choices:
            raise UnderstudyError(
                f"system.safe_action is {given}, but must be one of the actions {choices}"
            )
        return [float(x == as_list(given)[0]) for x in choices]
    values = action_bound(given, task.action_low, None, "safe_action")
    stored = values.astype(np.float32)  # Bounds and a switch's levels were read from such numbers.
    low, high = np.array([task.action_low, task.action_high], np.float32)
    if ((stored < low) | (stored > high)).any():
        raise UnderstudyError(
            f"system.safe_action is {given}, but actions lie between {low} and {high}. "
            "Set system.action_low and system.action_high to the machine's real limits"
        )
    switches = task.state_layout.switches
    if any(stored[x.column] not in np.array([x.off, x.on], np.float32) for x in switches):
        raise UnderstudyError(f"system.safe_action is {given}, but a switch is either on or off")
    return list(values.tolist())


def limits_for(
    task: Task, system: SystemConfig, goal: Goal, recordings: Sequence[Transitions]
) -> Limits:
    aims = (Columns(task).resolved(*x, "track") for x in (goal.track | goal.reach).items())
    set_points = [(column, target) for column, target in aims if isinstance(target, int)]
    given = system.unchecked
    names = given if isinstance(given, list) else [] if given is None else [given]
    shape = task.observation_parts, task.observation_size
    unchecked = find_columns(names, *shape, "system.unchecked")
    return fit_guard(
        task, recordings, _safe_action(task, system.safe_action), set_points, unchecked
    )


def _stretches(task: Task, episodes: Episodes, rows: Array) -> Transitions:
    """Sample stretches of consecutive steps, since the guard watches how readings evolve."""
    rows = with_past(episodes, rows[episodes.has_successor[rows]], task.state_layout.steps)
    is_kept = np.arange(len(rows)) // _STRETCH % (len(rows) // (_ROWS + 1) + 1) == 0
    return gather(Transitions, episodes, rows[is_kept], task.window)


def with_guard(
    task: Task, system: SystemConfig, goal: Goal, offline: Episodes, expert: Episodes, pairs: Array
) -> Task:
    """Fit the guard to the logs and the expert's `pairs`, and tell the user its safe action."""
    recordings = [_stretches(task, offline, np.arange(len(offline)))]
    if expert.actions.size and expert.has_successor[pairs].any():
        recordings.append(_stretches(task, expert, np.sort(pairs)))
    limits = limits_for(task, system, goal, recordings)
    values = limits.safe_action
    values = [task.discrete_actions[values.index(1)]] if task.is_discrete else values
    names = column_names(task.action_parts, len(values), "action")
    safe = ", ".join(f"{name} = {x:g}" for name, x in zip(names, values, strict=True))
    advice = " Set system.safe_action if that is not safe." if system.safe_action is None else ""
    say(f"Guard: while a sensor fault lasts, the command is {safe}.{advice}")
    return replace(task, guard=limits.model_dump(exclude_defaults=True))
