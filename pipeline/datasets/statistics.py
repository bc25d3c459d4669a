"""Column statistics, summed in float64 a block at a time."""

import math

import numpy as np

from ..core.statistics import CONSTANT_BELOW, Moments, Statistics
from .columns import blocks
from .episodes import Array, Episodes
from .prepare import column_sources
from .store import ColumnSource

# A continuous signal reaches its extreme once; this many exact hits mean that it is clipped there.
_SATURATION_HITS = 10
_RARE_SHARE, _QUANTILE_ROWS = 0.002, 100_000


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


def _saturation(source: ColumnSource, rows: int, extreme: np.ufunc) -> list[float | None]:
    limits = extreme.reduce([extreme.reduce(source(block)) for block in blocks(rows)])
    hits = np.sum([(source(block) == limits).sum(0) for block in blocks(rows)], 0)
    return [float(x) if n >= _SATURATION_HITS else None for x, n in zip(limits, hits, strict=True)]


def compute_statistics(episodes: Episodes, rows: Array) -> Statistics:
    sources = column_sources(episodes, rows)
    before, after = sources["observations"], sources["next_observations"]
    sample = before(slice(None, None, math.ceil(len(rows) / _QUANTILE_ROWS)))
    low, high = np.quantile(sample, [_RARE_SHARE, 1 - _RARE_SHARE], axis=0)
    return Statistics(
        observations=moments(before, len(rows)),
        actions=moments(sources["actions"], len(rows)),
        changes=moments(lambda block: after(block) - before(block), len(rows)),
        usual_low=low.tolist(),
        usual_high=high.tolist(),
        floor=_saturation(after, len(rows), np.minimum),
        ceiling=_saturation(after, len(rows), np.maximum),
    )


def constant_columns(moments: Moments) -> list[int]:
    limits = CONSTANT_BELOW * np.maximum(1, np.abs(moments.mean))
    return [int(column) for column in np.flatnonzero(np.array(moments.std) <= limits)]
