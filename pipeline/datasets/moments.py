"""Each column's mean and spread, summed in float64 a block at a time."""

import numpy as np

from ..core.statistics import CONSTANT_BELOW, Moments
from .episodes import ColumnSource, blocks


def moments(source: ColumnSource, rows: int) -> Moments:
    mean = np.sum([source(b).sum(0, np.float64) for b in blocks(rows)], 0) / rows
    squared, absolute = np.zeros((2, len(mean)))
    for block in blocks(rows):
        deviations = np.abs(source(block) - mean)
        squared += np.square(deviations).sum(0)
        absolute += deviations.sum(0)
    return Moments(
        mean=mean.tolist(),
        std=np.sqrt(squared / rows).tolist(),
        mean_absolute=(absolute / rows).tolist(),
    )


def constant_columns(moments: Moments) -> list[int]:
    limits = CONSTANT_BELOW * np.maximum(1, np.abs(moments.mean))
    return [int(column) for column in np.flatnonzero(np.array(moments.std) <= limits)]
