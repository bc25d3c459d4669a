"""Columns that float32 would blur: those far from zero for their spread, and tiny ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.centring import Centring
from .episodes import Array, Episodes, blocks

_NARROW = 2.0**-10  # A column is narrow if its range is under this share of its size, or of 1.
_SAMPLE, _DISTINCT_SAMPLE = 512, 10_000
# Rounding leaves this much noise on a constant, in float64 and in float32, and so few values.
_FLOAT64_NOISE, _FLOAT32_NOISE, _NOISE_VALUES = 1e-12, 5e-7, 8


def precision(values: Array, is_whole: bool = False) -> type:
    """Choose float64 if some column needs it. In a piece of a data set, a constant one may."""
    if np.can_cast(values.dtype, np.float32):
        return np.float32
    sample = np.sort(values[:: len(values) // _SAMPLE + 1], axis=0).astype(np.float64)
    # The extremes are left out, since a receiver that has lost its fix reports 0.
    low, high = sample[len(sample) // 20], sample[-1 - len(sample) // 20]
    with np.errstate(all="ignore"):
        if not (high - low < _NARROW * abs(low)).any():
            return np.float32
        spread = np.where(is_whole & (high - low <= _FLOAT64_NOISE * abs(low)), 1, high - low)
        is_blurred = (spread < _NARROW * abs(low)) & (sample.astype(np.float32) != sample).any(0)
        # What float32 cannot hold at all is refused as such.
        needs_more = is_blurred.any() and not np.isinf(values.astype(np.float32)).any()
    return np.float64 if needs_more else np.float32


def find_centring(episodes: Episodes) -> Centring:
    """Choose a round origin and unit for each narrow column that is more than rounding noise."""
    rows = episodes.observations
    low, high = rows.min(0).astype(float), rows.max(0).astype(float)
    middle, span = (low + high) / 2, high - low
    size, origin, unit = np.maximum(1, abs(middle)), np.zeros_like(low), np.ones_like(low)
    for column in np.flatnonzero((_FLOAT64_NOISE * size < span) & (span < _NARROW * size)):
        distinct = len(np.unique(rows[:: len(rows) // _DISTINCT_SAMPLE + 1, column]))
        if distinct > _NOISE_VALUES or span[column] > _FLOAT32_NOISE * size[column]:
            digit = int(np.floor(np.log10(span[column])))
            is_far = span[column] < _NARROW * abs(middle[column])
            origin[column] = round(float(middle[column]), -digit) if is_far else 0
            unit[column] = float(f"1e{digit}") if span[column] < _NARROW else 1
    if not origin.any() and (unit == 1).all():
        return Centring()
    return Centring(tuple(origin.tolist()), tuple(unit.tolist()))


def centred(episodes: Episodes, centring: Centring) -> Episodes:
    """Centre the observations and make them float32, as all later code expects."""

    def rows(true: Array) -> Array:
        if not centring:
            return true.astype(np.float32, copy=False)
        return np.concatenate([centring.centred_array(true[x]) for x in blocks(len(true))])

    changes: dict[str, Any] = {name: rows(x) for name, x in episodes.observation_arrays.items()}
    return replace(episodes, **changes)
