"""What `understudy inspect` says of a data set. Without a task, it imports no torch."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .episodes import Array, Episodes
from .hints import column_hints
from .moments import constant_columns, moments
from .outliers import without_outliers
from .precision import centred, find_centring
from .spaces import count_outside, looks_discrete

if TYPE_CHECKING:
    from ..core.task import Task


def _range(values: Array) -> list[float] | None:
    return [values.min().item(), values.max().item()] if values.size else None


def describe(episodes: Episodes, task: "Task | None" = None) -> dict[str, Any]:
    """With a task, the episodes are fitted to it in place."""
    actions, horizon = episodes.actions, task.horizon if task else None
    is_discrete = task.is_discrete if task else looks_discrete(actions)
    low, high = np.array([task.action_low, task.action_high] if task else [-1, 1], np.float32)
    has_bounds = actions.size and not is_discrete
    facts: dict[str, Any] = {
        "observation_size": episodes.widths[0],
        "observation_parts": episodes.observation_parts,
        "action_size": episodes.widths[1],
        "action_parts": episodes.action_parts,
        "discrete": bool(is_discrete),
        "action_range": _range(actions),
        "clipped_actions": count_outside(actions, low, high) if has_bounds else 0,
        "clipped_to": f"for {task.name}" if task else "if the bounds are -1 and 1; --task checks",
        "length_range": _range(episodes.lengths),
        "return_range": _range(episodes.returns(horizon)),
    }
    rows = centred(episodes, find_centring(without_outliers(episodes))).observations
    facts["constant_columns"] = constant_columns(moments(rows.__getitem__, len(rows)))
    episodes.warnings.extend(column_hints(episodes))
    if task:
        from .prepare import encode_and_fit

        episodes = encode_and_fit(episodes, task)
    return episodes.summary(horizon) | facts
