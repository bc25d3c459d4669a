"""A signal at other times. States are filtered and interpolated, and commands are held."""

import math

import numpy as np

from ...core.names import split_unit
from ..episodes import MAX_GUESSED_CHOICES, Array

FASTER = 1.5  # With so many samples in a step, one of them cannot stand for all.
_JUMP, _SMALL = 0.75, 0.25  # These steps are shares of a column's range.
_RARE = 0.05  # In a column that jumps, a smaller share of the steps lies between those two.
_SAMPLE = 10_000
_STEPWISE = 0.1  # A column that changes in a smaller share of its samples is held.


def _last_before(times: Array, grid: Array) -> Array:
    return np.asarray((np.searchsorted(times, grid, side="right") - 1).clip(0))


def held(times: Array, values: Array, grid: Array) -> Array:
    return np.asarray(values[_last_before(times, grid)])


def _jumps(name: str, values: Array, is_command: bool) -> Array:
    """Mark the (N - 1, D) steps between whose ends no value lies, as when an angle wraps."""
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
    """Tell for each pair of times, and each column, whether a jump lies between them."""
    counts = np.vstack([np.zeros(jumps.shape[1], np.int32), jumps.cumsum(0, np.int32)])
    last = np.searchsorted(times, stop).clip(max=len(times) - 1)
    return np.asarray(counts[last] > counts[_last_before(times, start)])


def _interpolated(times: Array, values: Array, grid: Array) -> Array:
    return np.stack([np.interp(grid, times, column) for column in values.T], axis=1)


def _filtered(times: Array, values: Array, grid: Array, period: float, count: int) -> Array:
    """Estimate the present value from `count` samples in each of the last two steps.

    A deployed policy has no later samples, and they would show a command's effect too early.
    These are the weights with the least noise that cancel whatever repeats in every step, which
    would alias to a slow signal, and that are exact where each step is a straight line.
    """
    ages = np.arange(count) / count
    older = np.linalg.lstsq(np.stack([np.ones(count), ages]), np.array([-ages.mean(), 0]))[0]
    weights, moments = np.r_[1 / count - older, older], period * np.r_[ages, 1 + ages]
    return np.stack([np.interp(grid[:, None] - moments, times, x) @ weights for x in values.T], 1)


def _response(removed: Array, actions: Array) -> Array:
    """Return the part of what the filter removed that the last three steps' commands explain.

    That part is no noise. It is the plant's own response, if the plant is quicker than a step.
    """
    earlier = np.pad(actions.astype(float), [(3, 0), (0, 0)], "edge")
    changes = np.diff(earlier, axis=0)
    causes = np.hstack([changes[1:-1], changes[:-2]])
    return np.asarray(causes @ np.linalg.lstsq(causes.T @ causes, causes.T @ removed)[0])


def measured(
    name: str,
    times: Array,
    values: Array,
    grid: Array,
    actions: Array,
    period: float,
    own: float,
    longest: float,
) -> Array:
    """Return (len(grid), D) from (N, D) samples that come every `own` seconds.

    An interval over `longest` is a gap. `actions` are those of the steps that begin at `grid`.
    No value is made up across a wrap, or in a column that seldom changes, such as a mode.
    """
    if len(times) < 2:
        return held(times, values, grid)
    result, jumps = _interpolated(times, values, grid), _jumps(name, values, is_command=False)
    is_faster, is_near_jump = period >= FASTER * own, np.zeros(result.shape, bool)
    if jumps.any():
        is_near_jump = _is_near(times, jumps, grid - 2 * period * is_faster, grid)
        nearest = held((times + np.append(times[0] - own, times[:-1])) / 2, values, grid)
        result = np.where(is_near_jump, nearest, result)
    if is_faster:
        starts = times[np.diff(times, prepend=-np.inf) > longest]
        has_past = grid - held(starts, starts, grid + own / 2) > 2 * period - own
        removed = result - _filtered(times, values, grid, period, max(2, round(period / own)))
        removed *= (is_filtered := has_past[:, None] & ~is_near_jump)
        result -= (removed - _response(removed, actions)) * is_filtered
        result = result.clip(values.min(0), values.max(0))
    changes = (values[1:] != values[:-1]).mean(0)
    is_switch = ((values == values.min(0)) | (values == values.max(0))).all(0)
    is_stepwise = is_switch | (changes <= min(_STEPWISE, own / period))
    result[:, is_stepwise] = held(times, values[:, is_stepwise], grid + 1e-6 * own)
    return result.astype(values.dtype)


def commanded(
    name: str, times: Array, values: Array, grid: Array, period: float, longest: float
) -> Array:
    """Return each step's mean command, or else the one that was held in the middle of the step.

    A few whole numbers may be choices, which have no mean, and neither has a command that wraps.
    """
    result = held(times, values, grid + period * (0.5 - 1e-6))
    if len(times) < 2 or FASTER * np.quantile(np.diff(times), 0.25) > period:
        return result
    edges = np.append(times, max(times[-1], grid[-1]) + 2 * period)
    area = np.vstack([0 * values[0], np.cumsum(values * np.diff(edges)[:, None], axis=0)])
    means = (_interpolated(edges, area, grid + period) - _interpolated(edges, area, grid)) / period
    jumps = _jumps(name, values, is_command=True) & (np.diff(times) <= longest)[:, None]
    levels = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(0) + 1
    is_amount = (values % 1).any(0) | (levels > MAX_GUESSED_CHOICES)
    has_mean = is_amount & ~_is_near(times, jumps, grid, grid + period * (1 - 1e-6))
    return np.where(has_mean, means.clip(values.min(0), values.max(0)), result).astype(values.dtype)


def summed(times: Array, values: Array, grid: Array, period: float, own: float) -> Array:
    """Sum the increments within each step. One that straddles two steps is shared by them."""
    edges = np.append(times, times[-1] + own)
    total = np.vstack([0 * values[0], np.cumsum(values, axis=0, dtype=float)])
    spans = np.minimum(np.diff(edges), FASTER * own)
    # After a pause, an increment takes no longer than usual.
    knots = np.stack([times, times + spans], axis=1).ravel()
    totals = np.stack([total[:-1], total[1:]], axis=1).reshape(len(knots), -1)
    return _interpolated(knots, totals, grid + period) - _interpolated(knots, totals, grid)
