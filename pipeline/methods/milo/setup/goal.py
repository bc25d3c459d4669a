"""Settle the goal: what the user stated, and then what the expert shows."""

import numpy as np
import torch
from torch import Tensor

from ....core.task import Task
from ....core.types import Demonstrations, Transitions
from ....datasets.episodes import Array, Episodes
from ....datasets.prepare import gather
from ....offline.config import Goal, Target
from ....offline.objectives.aims import completed
from ....offline.objectives.endings import is_reached, state_to_reach
from ....offline.objectives.reading import filled_in, read_aims

_ROWS, _MUCH_LATER = 50_000, 2


def _some_episodes(episodes: Episodes, rows: Array) -> Array:
    """Thin the rows by keeping every nth episode, and cut the result if it is still very long."""
    numbers = np.searchsorted(episodes.last_rows, rows)
    kept = rows[(numbers - numbers[0]) % (len(rows) // _ROWS + 1) == 0]
    return np.asarray(kept[: 2 * _ROWS])


def _last_states(episodes: Episodes) -> Tensor:
    last = episodes.last_rows
    later, is_known = episodes.next_observations(last), episodes.has_successor[last, None]
    return torch.from_numpy(np.where(is_known, later, episodes.observations[last]))


def _wanted_endings(task: Task, offline: Episodes, expert: Episodes) -> dict[str, Target]:
    """Infer a state to reach if most expert episodes terminate, and not by a rule of failure.

    But an ending that it puts off far longer than the logs do is a fall that it cannot avoid.
    """
    last, endings = expert.last_rows, _last_states(expert)
    is_limit = (expert.lengths >= task.horizon) & (np.sum(expert.lengths >= task.horizon) > 1)
    is_success = torch.from_numpy(expert.terminated[last] & ~is_limit) & ~task.terminated(endings)
    if 2 * int(is_success.sum()) <= len(last):
        return {}
    logged = torch.from_numpy(offline.observations[:: len(offline) // _ROWS + 1])
    reach, ended = (
        state_to_reach(task, logged, endings[is_success]),
        offline.terminated[offline.last_rows],
    )
    alike = ended & is_reached(task, reach, _last_states(offline)).numpy()
    usual = offline.lengths[alike if alike.any() else ended]
    is_put_off = len(usual) and np.median(expert.lengths) > _MUCH_LATER * np.quantile(usual, 0.75)
    return {} if is_put_off else reach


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
    """Return the full goal and its traits. Continuous actions without aims count as a `gait`."""
    logs = gather(Transitions, offline, _some_episodes(offline, rows), task.window)
    goal = completed(stated, task, logs)
    if len(pairs) and stated.from_expert:
        goal = _with_expert(goal, task, logs, offline, expert, pairs)
    has_aims = stated.has_aims or (goal.has_aims and not task.is_discrete)
    traits = {
        "has_aims": has_aims,
        "gait": bool(len(pairs)) and not has_aims and not task.is_discrete,
    }
    return goal, [name for name, holds in traits.items() if holds]
