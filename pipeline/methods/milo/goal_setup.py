"""Settle the goal: what the user stated, and then what the expert shows."""

import numpy as np
import torch

from ...core.task import Task
from ...core.types import Demonstrations, Transitions
from ...datasets.episodes import Array, Episodes
from ...datasets.prepare import gather
from ...offline.config import Goal, Target
from ...offline.objectives.aims import completed
from ...offline.objectives.endings import state_to_reach
from ...offline.objectives.reading import filled_in, is_gait, read_aims

_ROWS = 50_000


def _some_episodes(episodes: Episodes, rows: Array) -> Array:
    """Those of these rows that lie in every so many episodes, and the first of a very long one."""
    numbers = np.searchsorted(episodes.last_rows, rows)
    kept = rows[(numbers - numbers[0]) % (len(rows) // _ROWS + 1) == 0]
    return np.asarray(kept[: 2 * _ROWS])


def _wanted_endings(task: Task, offline: Episodes, expert: Episodes) -> dict[str, Target]:
    """An expert most of whose episodes terminate, and not by a rule of failure, has succeeded."""
    last = expert.last_rows
    observations = np.where(
        expert.has_successor[last, None], expert.next_observations(last), expert.observations[last]
    )
    endings = torch.from_numpy(observations)
    is_limit = (expert.lengths >= task.horizon) & (np.sum(expert.lengths >= task.horizon) > 1)
    is_success = torch.from_numpy(expert.terminated[last] & ~is_limit) & ~task.terminated(endings)
    if 2 * int(is_success.sum()) <= len(last):
        return {}
    logged = torch.from_numpy(offline.observations[:: len(offline) // _ROWS + 1])
    return state_to_reach(task, logged, endings[is_success])


def _with_expert(
    stated: Goal, task: Task, logs: Transitions, offline: Episodes, expert: Episodes, pairs: Array
) -> Goal:
    if reach := {} if stated.reach else _wanted_endings(task, offline, expert):
        return stated.model_copy(update={"reach": reach})
    if task.is_discrete and not stated.has_aims:
        return stated
    shown = gather(Demonstrations, expert, _some_episodes(expert, pairs), task.window)
    return filled_in(stated, read_aims(task, logs, shown.as_transitions()), task, logs)


def settle_goal(
    task: Task, stated: Goal, offline: Episodes, rows: Array, expert: Episodes, pairs: Array
) -> tuple[Goal, list[str]]:
    """And its traits: whether aims are the objective, and whether the logs show no gait."""
    logs = gather(Transitions, offline, _some_episodes(offline, rows), task.window)
    goal = completed(stated, task, logs)
    if len(pairs) and stated.from_expert:
        goal = _with_expert(goal, task, logs, offline, expert, pairs)
    traits = {
        "has_aims": stated.has_aims or (goal.has_aims and not task.is_discrete),
        "no_gait": not task.is_discrete and not is_gait(task, logs, logs),
    }
    return goal, [name for name, holds in traits.items() if holds]
