"""An operator's pauses, from which a policy would learn to wait."""

import numpy as np

from ..datasets.episodes import Array, Episodes

_SHORTEST, _LOOK_AHEAD = 5, 20  # They count steps.
_STILL, _AWAY = 0.1, 0.5  # They are in standard deviations of the logs.


def paused_rows(expert: Episodes, spreads: Array) -> Array:
    """Mark the pauses, in which nothing changes until the operator sets off with no cue.

    Waiting for a set-point to change is no pause, and neither is resting at the goal.
    """
    paused, rows = np.zeros(len(expert), bool), expert.observations
    if not expert.actions.size:
        return paused
    is_new = (np.diff(expert.actions, axis=0, prepend=np.nan) != 0).any(1)
    is_new[expert.starts] = True
    edges = np.append(np.flatnonzero(is_new), len(expert))
    is_long = np.diff(edges) >= _SHORTEST
    for start, stop in zip(edges[:-1][is_long], edges[1:][is_long], strict=True):
        end = expert.last_rows[np.searchsorted(expert.last_rows, start)]
        if stop > end:
            continue
        # The system may still have been coming to rest when the commands stopped.
        is_still = (np.abs(rows[start:stop] - rows[stop]) <= _STILL * spreads).all(1)
        length = int(np.cumprod(is_still[::-1]).sum())
        later = rows[stop : min(end + 1, stop + max(length, _LOOK_AHEAD))]
        if length >= _SHORTEST and (np.abs(later - rows[stop]) > _AWAY * spreads).any():
            paused[stop - length : stop] = True
    return paused
