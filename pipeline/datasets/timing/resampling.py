"""A signal at other times. States are filtered and interpolated, and commands are held."""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ...core.names import split_unit
from ..episodes import Array

FASTER = 1.5  # With so many samples in a step, one of them cannot stand for all.
_LOBES = 2  # The filter reaches this many steps to each side.
_JUMP, _SMALL, _RARE = 0.75, 0.25, 0.05  # shares of the range, and a share of the samples
_SAMPLE = 10_000
_STEPWISE = 0.1  # of the samples


def _last_before(times: Array, grid: Array) -> Array:
    return np.asarray((np.searchsorted(times, grid, side="right") - 1).clip(0))


def held(times: Array, values: Array, grid: Array) -> Array:
    return np.asarray(values[_last_before(times, grid)])


def _jumps(name: str, values: Array, is_command: bool) -> Array:
    """(N, D) -> (N - 1, D) bool: steps between whose ends no value lies, as when an angle wraps."""
    steps, span = np.abs(np.diff(values, axis=0)), np.ptp(values, axis=0)
    jumps = steps > _JUMP * span
    for column in np.flatnonzero(jumps.any(0)):
        own, step = values[:, column], steps[:, column]
        # Noise and fast oscillations have large steps of every size.
        is_oscillation = ((step > _SMALL * span[column]) & ~jumps[:, column]).mean() > _RARE
        # Pulses from rest, and switching between a few levels, do have a mean.
        is_pulsed = (
            is_command
            and not is_oscillation
            and ((own == np.median(own)).mean() > 0.5 or len(np.unique(own)) < 4)
        )
        jumps[:, column] &= not (is_oscillation or is_pulsed)
    unit = split_unit(name)[1].lower() or name.lower().rpartition("_")[2]
    if turn := {"rad": math.tau, "deg": 360, "°": 360}.get(unit):
        jumps |= (steps > turn / 2) & (span < 1.01 * turn)
    if jumps.any():  # A rotation's parts change sign together, and some of them may be small.
        jumps |= (
            jumps.any(1, keepdims=True)
            & (steps > 20 * np.quantile(steps[:_SAMPLE], 0.9, axis=0))
            & (values[1:] * values[:-1] < 0)
        )
    return np.asarray(jumps)


def _is_near(times: Array, jumps: Array, start: Array, stop: Array) -> Array:
    """(len(start), D) bool: a jump lies between the two times."""
    counts = np.vstack([np.zeros(jumps.shape[1], np.int32), jumps.cumsum(0, np.int32)])
    last = np.searchsorted(times, stop).clip(max=len(times) - 1)
    return np.asarray(counts[last] > counts[_last_before(times, start)])


def _interpolated(times: Array, values: Array, grid: Array) -> Array:
    return np.stack([np.interp(grid, times, column) for column in values.T], axis=1)


@lru_cache(maxsize=64)
def _taps(reach: int, ratio: float) -> Array:
    from scipy.signal import firwin

    return np.asarray(firwin(2 * reach + 1, 1 / ratio, window="lanczos"))


def _filtered(times: Array, values: Array, grid: Array, period: float, own: float) -> Array:
    """One unbroken stretch, without what is too fast for the period. Nothing is delayed."""
    from scipy.signal import convolve  # It is slow to import.

    even = np.linspace(times[0], times[-1], round((times[-1] - times[0]) / own) + 1)
    if len(even) < 3:
        return _interpolated(times, values, grid)
    ratio, samples = period / own, _interpolated(times, values, even)
    reach = round(_LOBES * ratio)
    padded = np.pad(samples, [(reach, reach), (0, 0)], "reflect")
    # The mirror image would bend a trend at both ends, so the trend is carried on.
    distance = np.arange(1, reach + 1)[:, None]
    mirrored = np.pad(np.arange(len(samples)), (reach, 0), "reflect")[reach - 1 :: -1, None]
    for outward, inward in ((padded[reach - 1 :: -1], samples), (padded[-reach:], samples[::-1])):
        near = inward[: reach + 1]
        centred = np.arange(len(near)) - (len(near) - 1) / 2
        outward -= (distance + mirrored) * (centred @ near) / (centred @ centred)
    smooth = np.stack([convolve(x, _taps(reach, round(ratio, 2)), "valid") for x in padded.T], 1)
    return _interpolated(even, smooth, grid)


def measured(
    name: str, times: Array, values: Array, grid: Array, period: float, own: float, longest: float
) -> Array:
    """(N,), (N, D) -> (len(grid), D). Samples come every `own` seconds; `longest` makes a gap.

    No value is made up across a wrap, or in a column that seldom changes, such as a mode.
    """
    if len(times) < 2:
        return held(times, values, grid)
    reach, result = 0.0, _interpolated(times, values, grid)
    if period >= FASTER * own:
        reach, edges = (
            _LOBES * period,
            [0, *np.flatnonzero(np.diff(times) > longest) + 1, len(times)],
        )
        for first, stop in pairwise(edges):
            rows = slice(
                *np.searchsorted(grid, [times[first] - own / 2, times[stop - 1] + own / 2])
            )
            if rows.stop > rows.start:
                stretch = times[first:stop], values[first:stop]
                result[rows] = _filtered(*stretch, grid[rows], period, own)
        result = result.clip(values.min(0), values.max(0))
    if (jumps := _jumps(name, values, is_command=False)).any():
        nearest = held((times + np.append(times[0] - own, times[:-1])) / 2, values, grid)
        result = np.where(_is_near(times, jumps, grid - reach, grid + reach), nearest, result)
    changes = (values[1:] != values[:-1]).mean(0)
    is_switch = ((values == values.min(0)) | (values == values.max(0))).all(0)
    is_stepwise = is_switch | (changes <= min(_STEPWISE, own / period))
    result[:, is_stepwise] = held(times, values[:, is_stepwise], grid + 1e-6 * own)
    return result.astype(values.dtype)


def commanded(
    name: str, times: Array, values: Array, grid: Array, period: float, longest: float
) -> Array:
    """What was held in the middle of each step; or its mean, if there were several commands.

    Whole numbers may be choices, which have no mean, and neither has a command that wraps.
    """
    result = held(times, values, grid + period * (0.5 - 1e-6))
    if len(times) < 2 or FASTER * np.quantile(np.diff(times), 0.25) > period:
        return result
    edges = np.append(times, max(times[-1], grid[-1]) + 2 * period)
    area = np.vstack([0 * values[0], np.cumsum(values * np.diff(edges)[:, None], axis=0)])
    means = (_interpolated(edges, area, grid + period) - _interpolated(edges, area, grid)) / period
    jumps = _jumps(name, values, is_command=True) & (np.diff(times) <= longest)[:, None]
    has_mean = (values % 1).any(0) & ~_is_near(times, jumps, grid, grid + period * (1 - 1e-6))
    return np.where(has_mean, means.clip(values.min(0), values.max(0)), result).astype(values.dtype)


def summed(times: Array, values: Array, grid: Array, period: float, own: float) -> Array:
    """The increments within each step. One that straddles two steps is shared between them."""
    edges = np.append(times, times[-1] + own)
    total = np.vstack([0 * values[0], np.cumsum(values, axis=0, dtype=float)])
    spans = np.minimum(np.diff(edges), FASTER * own)
    # After a pause, an increment takes no longer than usual.
    knots = np.stack([times, times + spans], axis=1).ravel()
    totals = np.stack([total[:-1], total[1:]], axis=1).reshape(len(knots), -1)
    return _interpolated(knots, totals, grid + period) - _interpolated(knots, totals, grid)
