"""Columns that are set-points or wrapped angles. Certain ones are found, and likely ones named."""

import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.names import is_called, is_set_point
from ..datasets.episodes import Array, Episodes
from .findings import rows_with_past

if TYPE_CHECKING:  # `inspect` does without torch.
    from ..core.window import Window

_SELDOM = 0.05  # A set-point changes in a smaller share of the steps.
_TURNS, _FEWEST_WRAPS, _ROWS = (math.tau, 360.0), 3, 200_000
_SLOW, _USEFUL = 0.01, 0.05  # They are changes in one step, in standard deviations.


def _jumps(logs: Episodes) -> Array:
    """Measure how far each observation moves, in a sample of the steps."""
    rows = rows_with_past(logs, 1)
    return np.asarray(np.abs(logs.observations[rows] - logs.observations[rows - 1]))


def set_points(logs: Episodes, aimed: Collection[int], listed: Collection[str] = ()) -> list[int]:
    """Find the columns that are `listed`, or are named like a set-point and seldom change."""
    if not len(jumps := _jumps(logs)):
        return []
    is_seldom, names = (jumps > 0).mean(0) < _SELDOM, enumerate(logs.names[0])
    return [
        x
        for x, name in names
        if x not in aimed
        and ((is_seldom[x] and is_set_point(name)) or any(is_called(name, y) for y in listed))
    ]


def wrapped_angles(logs: Episodes) -> dict[int, float]:
    """Find the columns that go round a whole circle in small steps, and each one's full turn."""
    if not len(jumps := _jumps(logs)):
        return {}
    spans, found = np.ptp(logs.observations, axis=0), dict[int, float]()
    for turn in _TURNS:
        is_angle = ((jumps > 0.8 * turn).sum(0) >= _FEWEST_WRAPS) & ((jumps > 0).mean(0) > 0.5)
        is_angle &= ~((jumps > 0.2 * turn) & (jumps <= 0.8 * turn)).any(0)
        is_angle &= (spans > 0.97 * turn) & (spans < 1.001 * turn)
        found |= dict.fromkeys(np.flatnonzero(is_angle).tolist(), turn)
    return found


def column_hints(episodes: Episodes, window: "Window | None" = None) -> Iterator[str]:
    """Name the settings that the columns seem to call for, beyond those that `window` has."""
    rows = np.flatnonzero(episodes.has_successor[:_ROWS])
    if episodes.image_shape or not len(rows):
        return
    before, names = episodes.observations[rows], episodes.names[0]
    jumps = np.abs(episodes.next_observations(rows) - before)
    shares, predicted = (jumps > 0).mean(0), window.predicted if window else range(len(names))
    angles = [angle.column for angle in window.angles] if window else []
    for turn in _TURNS:
        # Its steps are either small or nearly a whole turn.
        is_between = ((jumps > 0.4 * turn) & (jumps < 0.7 * turn)).any(0)
        wraps = (np.abs(jumps.max(0) / turn - 1) < 0.1) & ~is_between & (shares > _SELDOM)
        if found := [names[x] for x in np.flatnonzero(wraps) if x not in angles]:
            yield (
                f"{', '.join(found)} seems to wrap, since it jumps by about {turn:.3g}. "
                "If it is an angle, name it in system.angles"
            )
    if found := [names[x] for x in predicted if 0 < shares[x] < _SELDOM]:
        yield (
            f"{', '.join(found)} changes in few steps. If it is a set-point or a goal, "
            "name it in system.inputs"
        )
    if episodes.period and (moving := [x for x in predicted if shares[x] >= _SELDOM]):
        fastest = float((jumps.mean(0)[moving] / before.std(0)[moving].clip(1e-30)).max())
        if fastest < _SLOW:
            yield (
                f"in a step of {episodes.period:g} s, no observation moves by over {fastest:.1%} "
                "of its spread, so an imagined episode sees little happen. Try a data.period of "
                f"{episodes.period * _USEFUL / fastest:.1g}"
            )
