"""Fit episodes to a task's spaces, or take those from the data if there is no simulator."""

from dataclasses import replace

import numpy as np

from ..core.errors import UnderstudyError
from ..core.task import Task
from .assembly.columns import MAX_WIDTH
from .episodes import Array, Episodes
from .errors import listing, observed
from .precision import centred

_ROWS, _NAMED = 200_000, 6
_MARGIN = 0.05  # Observations may exceed the task's bounds by this share of their range.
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


def _check_widths(episodes: Episodes, task: Task) -> None:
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


def _encode_actions(episodes: Episodes, task: Task) -> Episodes:
    """Turn discrete actions into one-hot rows, unless they are already."""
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


def _beyond_the_bounds(episodes: Episodes, task: Task) -> list[str]:
    """Describe the observations that often lie outside the task's bounds."""
    low, high = np.array(task.observation_bounds)
    own = np.quantile(episodes.observations[:: len(episodes) // _ROWS + 1], [0.01, 0.99], axis=0)
    margin = _MARGIN * np.where(np.isfinite(high - low), high - low, own[1] - own[0])
    return [
        f"{episodes.names[0][x]} runs from {own[0, x]:.3g} to {own[1, x]:.3g}, and in {task.name} "
        f"from {low[x]:.3g} to {high[x]:.3g}"
        for x in np.flatnonzero((own[0] < low - margin) | (own[1] > high + margin))[:_NAMED]
    ]


def encode_and_fit(episodes: Episodes, task: Task) -> Episodes:
    """Refuse other widths, encode the actions and clip them in place, and centre the observations.

    Whatever else disagrees with the task is added to the warnings.
    """
    _check_widths(episodes, task)
    episodes, warn = _encode_actions(episodes, task), episodes.warnings.append
    low, high = np.array([task.action_low, task.action_high], np.float32)
    if episodes.actions.size and (clipped := episodes.count_actions_outside(low, high)):
        np.clip(episodes.actions, low, high, out=episodes.actions)
        bounds = "task's bounds" if task.env_id else "bounds in system.action_low and action_high"
        warn(f"{clipped} action values were clipped to the {bounds}")
    if task.observation_bounds and (found := _beyond_the_bounds(episodes, task)):
        warn(f"{'; '.join(found)}. Are the units and the order of the columns the same?")
    if task.env_id and episodes.env_id not in (None, task.env_id, task.env_id.rpartition(":")[2]):
        warn(
            f"it was recorded in {episodes.env_id}, and the task is {task.env_id}: "
            "their physics may differ"
        )
    if too_long := int((episodes.lengths > task.horizon).sum()):
        warn(
            f"{too_long} episodes are longer than the task's limit of {task.horizon} steps. "
            "They are not cut, and their returns are not counted. Are `timeouts` missing?"
        )
    return centred(episodes, task.centring)


def _range(logged: Array, shown: Array) -> tuple[Array, Array]:
    both = [x for x in (logged, shown) if x.shape[1] == logged.shape[1]]
    return np.min([x.min(0) for x in both], 0), np.max([x.max(0) for x in both], 0)


def action_range(offline: Episodes, expert: Episodes) -> tuple[Array, Array]:
    return _range(offline.actions, expert.actions)


def observation_range(offline: Episodes, expert: Episodes) -> tuple[tuple[float, ...], ...]:
    return tuple(tuple(x.tolist()) for x in _range(offline.observations, expert.observations))


def spaces_of(offline: Episodes, expert: Episodes, discrete: bool | None) -> Task:
    """Make a task whose action bounds are the range of what either controller did."""
    recorded, size = [x for x in (offline, expert) if x.actions.size], offline.widths[0]
    if not (all(x.looks_discrete() for x in recorded) if discrete is None else discrete):
        low, high = (tuple(x.tolist()) for x in action_range(offline, expert))
        return Task("no simulator", "", size, low, high, horizon=0)
    seen = np.unique(np.concatenate([np.unique(x.actions) for x in recorded]))
    first, is_one_hot = int(seen[0]), offline.widths[1] > 1
    count = offline.widths[1] if is_one_hot else int(seen[-1]) - first + 1
    choices: tuple[int, ...] = ()
    if not is_one_hot and len(seen) < count and not (seen % 1).any():  # Some numbers never occur.
        choices, count = tuple(map(int, seen)), len(seen)
    if count > MAX_WIDTH:
        raise UnderstudyError(f"it has {count:,} discrete actions; the limit is {MAX_WIDTH:,}")
    if discrete is None:
        offline.warnings.append(
            f"its actions are taken for {count} choices "
            f"({listing(choices or range(first, first + count))}). "
            "If they are amounts, set system.discrete to false"
        )
    bounds = (0.0,) * count, (1.0,) * count
    return Task("no simulator", "", size, *bounds, horizon=0, first_action=first, choices=choices)
