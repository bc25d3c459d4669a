"""Columns that are certainly set-points or wrapped angles. `datasets.hints` has the likely ones."""

import math
from collections.abc import Collection

import numpy as np

from ..core.names import column_names, is_set_point
from ..datasets.episodes import Episodes
from .findings import rows_with_past

_SELDOM, _FEWEST_WRAPS = 0.05, 3


def set_points(logs: Episodes, aimed: Collection[int]) -> list[int]:
    """Find the columns that are named like a set-point and change in few steps."""
    if not len(rows := rows_with_past(logs, 1)):
        return []
    shares = (logs.observations[rows] != logs.observations[rows - 1]).mean(0)
    names = column_names(logs.observation_parts, logs.widths[0], "observation")
    return [
        column
        for column, name in enumerate(names)
        if shares[column] < _SELDOM and is_set_point(name) and column not in aimed
    ]


def wrapped_angles(logs: Episodes) -> dict[int, float]:
    """Find the columns that go round a whole circle in small steps, and each one's full turn."""
    if not len(rows := rows_with_past(logs, 1)):
        return {}
    jumps, found = np.abs(logs.observations[rows] - logs.observations[rows - 1]), dict[int, float]()
    spans = np.ptp(logs.observations, axis=0)
    for turn in (math.tau, 360.0):
        is_angle = ((jumps > 0.8 * turn).sum(0) >= _FEWEST_WRAPS) & ((jumps > 0).mean(0) > 0.5)
        is_angle &= ~((jumps > 0.2 * turn) & (jumps <= 0.8 * turn)).any(0)
        is_angle &= (spans > 0.97 * turn) & (spans < 1.001 * turn)
        found |= dict.fromkeys(np.flatnonzero(is_angle).tolist(), turn)
    return found
