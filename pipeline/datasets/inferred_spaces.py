"""A task's spaces, taken from the data when there is no simulator to declare them."""

import numpy as np

from ..core.errors import UnderstudyError
from ..core.task import Task
from .columns import MAX_WIDTH
from .episodes import Array, Episodes
from .spaces import looks_discrete
from .tables.names import listing


def action_range(offline: Episodes, expert: Episodes) -> tuple[Array, Array]:
    recorded = [x.actions for x in (offline, expert) if x.widths[1] == offline.widths[1]]
    return np.min([x.min(0) for x in recorded], 0), np.max([x.max(0) for x in recorded], 0)


def observation_range(offline: Episodes, expert: Episodes) -> tuple[tuple[float, ...], ...]:
    recorded = [x.observations for x in (offline, expert) if x.widths[0] == offline.widths[0]]
    low, high = np.min([x.min(0) for x in recorded], 0), np.max([x.max(0) for x in recorded], 0)
    return tuple(low.tolist()), tuple(high.tolist())


def spaces_of(offline: Episodes, expert: Episodes, discrete: bool | None) -> Task:
    """Action bounds are the range of what either controller did."""
    recorded = [x.actions for x in (offline, expert) if x.actions.size]
    first = None
    choices: tuple[int, ...] = ()
    if all(map(looks_discrete, recorded)) if discrete is None else discrete:
        first = int(min(x.min() for x in recorded))
        is_one_hot = offline.widths[1] > 1
        count = offline.widths[1] if is_one_hot else int(max(x.max() for x in recorded)) - first + 1
        seen = (
            []
            if is_one_hot
            else np.unique(np.concatenate([np.unique(x) for x in recorded])).tolist()
        )
        if 0 < len(seen) < count and not any(x % 1 for x in seen):
            choices, count = tuple(map(int, seen)), len(seen)
        if discrete is None:
            offline.warnings.append(
                f"its actions are taken for {count} choices "
                f"({listing(choices or range(first, first + count))}). "
                "If they are amounts, set system.discrete to false"
            )
        if count > MAX_WIDTH:
            raise UnderstudyError(f"it has {count:,} discrete actions; the limit is {MAX_WIDTH:,}")
        low, high = np.zeros(count), np.ones(count)
    else:
        low, high = action_range(offline, expert)
    sizes = offline.widths[0], tuple(low.tolist()), tuple(high.tolist())
    return Task("no simulator", "", *sizes, horizon=0, first_action=first, choices=choices)
