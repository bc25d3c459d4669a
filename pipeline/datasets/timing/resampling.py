"""Samples at other times: states are interpolated, and commands are held."""

import numpy as np

from ..columns import blocks
from ..episodes import Array

_WRAP, _STEPWISE = 0.75, 0.9
_MANY_COMMANDS = 1.5  # in one step


def held(times: Array, values: Array, grid: Array) -> Array:
    return np.asarray(values[(np.searchsorted(times, grid, side="right") - 1).clip(0)])


def interpolated(times: Array, values: Array, grid: Array) -> Array:
    """(N,), (N, D) -> (len(grid), D).

    No value is made up where none can lie: across a jump over most of a column's range, as when an
    angle wraps, or in a column that seldom changes, such as a set-point.
    """
    result = np.empty((len(grid), values.shape[1]), values.dtype)
    is_stepwise = (values[1:] == values[:-1]).sum(0) > _STEPWISE * len(values)
    widest = _WRAP * np.ptp(values, axis=0)
    for block in blocks(len(grid)):
        places = np.interp(grid[block], times, np.arange(len(times)))
        left = np.floor(places + 1e-6).astype(int)
        before, after = values[left], values[(left + 1).clip(max=len(times) - 1)]
        shares = np.where(is_stepwise, 0, (places - left).clip(0)[:, None])
        shares = np.where(np.abs(after - before) > widest, shares.round(), shares)
        result[block] = before + shares * (after - before)
    return result


def commanded(times: Array, values: Array, grid: Array, period: float) -> Array:
    """What was held in the middle of each step; or its mean, if there were several commands.

    Whole numbers may be choices, which have no mean.
    """
    result = held(times, values, grid + period * (0.5 - 1e-6))
    if len(times) < 2 or _MANY_COMMANDS * np.median(np.diff(times)) > period:
        return result
    edges = np.append(times, max(times[-1], grid[-1]) + 2 * period)
    for column, signal in enumerate(values.T):
        if (signal % 1).any():
            area = np.append(0, np.cumsum(signal * np.diff(edges)))
            means = (np.interp(grid + period, edges, area) - np.interp(grid, edges, area)) / period
            result[:, column] = means.clip(signal.min(), signal.max())
    return result
