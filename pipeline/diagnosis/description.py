"""What `understudy inspect` says of a data set. Without a task, it imports no torch."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..datasets.episodes import Array, Episodes
from ..datasets.moments import constant_columns, moments
from ..datasets.outliers import without_outliers
from ..datasets.precision import centred, find_centring
from .roles import column_hints

if TYPE_CHECKING:
    from ..core.task import Task


def _range(values: Array) -> list[float] | None:
    return [values.min().item(), values.max().item()] if values.size else None


def describe(episodes: Episodes, task: "Task | None") -> dict[str, Any]:
    """Gather the facts about the episodes. With a task, they are fitted to it in place."""
    actions, horizon = episodes.actions, task.horizon if task else None
    is_discrete = task.is_discrete if task else episodes.looks_discrete()
    low, high = np.array([task.action_low, task.action_high] if task else [-1, 1], np.float32)
    has_bounds = actions.size and not is_discrete and np.size(low) in (1, actions.shape[1])
    rows = centred(episodes, find_centring(without_outliers(episodes))).observations
    facts = {
        "observation_size": episodes.widths[0],
        "observation_parts": episodes.observation_parts,
        "action_size": episodes.widths[1],
        "action_parts": episodes.action_parts,
        "discrete": is_discrete,
        "action_range": _range(actions),
        "clipped_actions": episodes.count_actions_outside(low, high) if has_bounds else 0,
        "clipped_to": f"for {task.name}" if task else "if the bounds are -1 and 1; --task checks",
        "length_range": _range(episodes.lengths),
        "return_range": _range(episodes.returns(horizon)),
        "constant_columns": constant_columns(moments(rows.__getitem__, len(rows))),
    }
    episodes.warnings.extend(column_hints(episodes))
    if task:
        from ..datasets.spaces import encode_and_fit

        episodes = encode_and_fit(episodes, task)
    return episodes.summary(horizon) | facts
