"""Compare data with a task's spaces."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import UnderstudyError
from .episodes import Array, Episodes, blocks

if TYPE_CHECKING:
    from ..core.task import Task

# One column of whole numbers is taken for discrete actions, if they span no more than this.
MAX_GUESSED_CHOICES = 64
_ANT = "Ant observes 27 numbers in v4, 105 in v5 (with contact forces) and 111 in v2 and v3"
_HUMANOID = (
    "Humanoid observes 376 numbers up to v4 and 348 in v5, or 45 without forces and inertias"
)
_POSITIONS = (
    "MILO's own environments and exclude_current_positions_from_observation add the position"
)
_KNOWN_WIDTHS = {
    **{(width, 8): _ANT for width in (27, 105, 111)},
    **{(width, 17): _HUMANOID for width in (45, 348, 376)},
    **dict.fromkeys([(12, 3), (18, 6), (29, 8), (47, 17)], _POSITIONS),
    (11, 3): "These are Hopper's widths",
    (17, 6): "These are Walker2d's and HalfCheetah's widths",
    (3, 1): "These are Pendulum's widths",
    (4, 1): "These are CartPole's or InvertedPendulum's widths",
}


def looks_discrete(actions: Array) -> bool:
    is_whole = actions.shape[1] == 1 and not any(
        (actions[b] % 1).any() for b in blocks(len(actions))
    )
    return is_whole and 0 < np.ptp(actions) < MAX_GUESSED_CHOICES


def observed(image_shape: tuple[int, ...]) -> str:
    return f"pictures of shape {image_shape}" if image_shape else "vectors"


def check_widths(episodes: Episodes, task: "Task") -> None:
    if episodes.image_shape != task.image_shape:
        raise UnderstudyError(
            f"it holds {observed(episodes.image_shape)}, but {observed(task.image_shape)} are "
            "needed. Pictures are uint8 of shape (height, width, channels), and only imitation "
            "from observation reads them"
        )
    found = episodes.widths
    wanted = task.observation_size, 1 if task.is_discrete else task.action_size
    if found[0] == wanted[0] and found[1] in (0, wanted[1], task.action_size):
        return
    if not task.env_id:
        owner, cause = "the offline data", "Both must come from one system."
    else:
        owner = f"the task {task.name}" + (f" ({task.env_id})" if task.env_id != task.name else "")
        cause = "Set `task` and `system.kwargs` to what this data comes from."
    if known := _KNOWN_WIDTHS.get((found[0], found[1] or wanted[1])):
        cause = f"{known}. {cause}"
    elif episodes.observation_parts:
        parts = ", ".join(f"{key} ({width})" for key, width in episodes.observation_parts.items())
        cause = (
            f"Its observations are {parts}; data.columns.observations chooses among them. {cause}"
        )
    raise UnderstudyError(
        f"it has {found[0]} observation and {found[1]} action columns, "
        f"but {owner} has {wanted[0]} and {wanted[1]}. {cause}"
    )


def encode_actions(episodes: Episodes, task: "Task") -> Episodes:
    """Discrete actions become one-hot rows, unless they are already."""
    actions = episodes.actions
    if task.first_action is None or not actions.size:
        return episodes
    choices = np.array(task.choices or task.first_action + np.arange(task.action_size), np.float32)
    one_hot = actions if actions.shape[1] > 1 else (actions == choices).astype(np.float32)
    if len(odd := np.flatnonzero((one_hot.max(1) != 1) | (np.abs(one_hot).sum(1) != 1))):
        raise UnderstudyError(
            f"the action of step {odd[0]} is {actions[odd[0]].tolist()}, but the task's actions "
            f"are the whole numbers from {choices[0]:g} to {choices[-1]:g}"
        )
    return replace(episodes, actions=one_hot)


def count_outside(actions: Array, low: Array, high: Array) -> int:
    return sum(int(((actions[b] < low) | (actions[b] > high)).sum()) for b in blocks(len(actions)))
