"""Cells that hold no measurement, such as a sensor's error code of 9999."""

import numpy as np

from ..core.names import column_names
from .columns import blocks
from .cutting import cut, only_rows
from .episodes import Array, Episodes

_SAMPLE, _FEWEST_ROWS, _RARE = 100_000, 50, 0.02
_APART = 30  # times as far from the median as every usual value


def _limits(values: Array) -> tuple[Array, Array]:
    """Each column's median, and the distance from it at which a gap parts outliers from the rest.

    A real signal's rare values, such as an impact's, trail off without such a gap.
    """
    sample = values[:: len(values) // _SAMPLE + 1].astype(np.float64)
    median = np.median(sample, axis=0)
    tail = np.sort(np.abs(sample - median), axis=0)[-2 - int(_RARE * len(sample)) :]
    is_gap = np.vstack([tail[1:] > _APART * tail[:-1], np.ones_like(median, bool)])
    usual = np.take_along_axis(tail, is_gap.argmax(0)[None], 0)[0]
    return median, np.where(usual > 0, _APART * usual, np.inf)


def without_outliers(episodes: Episodes) -> Episodes:
    """Their rows are left out, and so are the steps that lead to them."""
    if episodes.image_shape or len(episodes) < _FEWEST_ROWS:
        return episodes
    bad, leads_to_bad = np.zeros((2, len(episodes)), bool)
    for kind, values in (("observation", episodes.observations), ("action", episodes.actions)):
        median, limit = _limits(values)
        cells = np.vstack(
            [
                np.argwhere(np.abs(values[x] - median) > limit) + np.array([x.start, 0])
                for x in blocks(len(values))
            ]
        )
        if kind == "observation":
            last = episodes.last_rows[episodes.has_successor[episodes.last_rows]]
            leads_to_bad[last] = (np.abs(episodes.next_observations(last) - median) > limit).any(1)
        if len(cells):
            (row, column), bad[cells[:, 0]] = cells[0], True
            name = column_names(getattr(episodes, f"{kind}_parts"), len(median), kind)[column]
            episode = np.searchsorted(episodes.last_rows, row)
            episodes.warnings.append(
                f"{name} is {values[row, column]:g} at step {row - episodes.starts[episode]} of "
                f"episode {episode} (counted from 0), far from all its other values. "
                f"The steps of {len(cells)} such cells are left out"
            )
    if not (after := bad | np.append(bad[1:], False) | leads_to_bad).any():
        return episodes
    return only_rows(cut(episodes, after, is_partial=True), ~bad)
