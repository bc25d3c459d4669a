"""The statistics of the training data that models and policies scale by."""

import math

import numpy as np
import torch

from ..core.statistics import Statistics
from ..core.window import Window
from .episodes import Array, ColumnSource, Episodes, blocks
from .moments import moments
from .prepare import column_sources

# A continuous signal reaches its extreme once; this many exact hits mean that it is clipped there.
_SATURATION_HITS = 10
_RARE_SHARE, _QUANTILE_ROWS = 0.002, 100_000


def _saturation(source: ColumnSource, rows: int, extreme: np.ufunc) -> list[float | None]:
    limits = extreme.reduce([extreme.reduce(source(block)) for block in blocks(rows)])
    hits = np.sum([(source(block) == limits).sum(0) for block in blocks(rows)], 0)
    return [float(x) if n >= _SATURATION_HITS else None for x, n in zip(limits, hits, strict=True)]


def compute_statistics(episodes: Episodes, rows: Array, window: Window | None = None) -> Statistics:
    """Measure these rows. The observations and their usual range are the window's states."""
    plain, layout = column_sources(episodes, rows), window or Window(*episodes.widths)
    states = column_sources(episodes, rows, window)["observations"]
    after = plain["next_observations"]
    sample = states(slice(None, None, math.ceil(len(rows) / _QUANTILE_ROWS)))
    low, high = np.quantile(sample, [_RARE_SHARE, 1 - _RARE_SHARE], axis=0)

    def changes(block: slice) -> Array:
        found = layout.change(*(torch.from_numpy(x(block)) for x in (plain["observations"], after)))
        return layout.with_inputs(found, torch.zeros(len(layout.inputs))).numpy()

    floor, ceiling = (_saturation(after, len(rows), x) for x in (np.minimum, np.maximum))
    for column in (*layout.inputs, *(angle.column for angle in layout.angles)):
        floor[column] = ceiling[column] = None
    return Statistics(
        observations=moments(states, len(rows)),
        actions=moments(plain["actions"], len(rows)),
        changes=moments(changes, len(rows)),
        usual_low=low.tolist(),
        usual_high=high.tolist(),
        floor=floor,
        ceiling=ceiling,
    )
