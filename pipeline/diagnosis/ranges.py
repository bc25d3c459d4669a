"""An expert or a goal that lies outside the logs, and an expert in other units."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..datasets.episodes import Array, Episodes
from .findings import Finding, Regression, names_of, rows_with_past

_ROWS, _FEWEST_ROWS, _NAMED = 50_000, 20, 4
_OFTEN = 0.25  # It is a share of the steps.
# These are multiples of the logs' range.
_MARGIN, _WIDER, _FAR_WIDER, _FAR_APART, _FAR_TARGET = 0.05, 4, 20, 2, 10
_SMALLER = 30  # An expert's commands are hardly so many times smaller than the logged ones.
_FACTORS = {
    1000.0: "mm and m",
    100.0: "cm and m, or percent and a fraction",
    math.degrees(1): "degrees and radians",
    60 / math.tau: "rpm and rad/s",
    3.6: "km/h and m/s",
    1 / 0.3048: "feet and metres",
}
# Each is a factor and an offset from the logs' unit to the expert's, with an example.
_CONVERSIONS = [(x**s, 0.0, text) for x, text in _FACTORS.items() for s in (1, -1)]
_CONVERSIONS += [(1, x, "kelvin and degrees Celsius") for x in (273.15, -273.15)]
_CONVERSIONS += [(a, b, "Fahrenheit and Celsius") for a, b in ((1.8, 32), (1 / 1.8, -32 / 1.8))]


def _usual_ranges(episodes: Episodes) -> Array:
    """Return (2, O + A): the 1st and the 99th percentile of each observation and action."""
    rows = slice(None, None, len(episodes) // _ROWS + 1)
    return np.quantile(np.c_[episodes.observations[rows], episodes.actions[rows]], [0.01, 0.99], 0)


def _steps(episodes: Episodes) -> Array:
    """Stack sampled rows and the two rows before each, as (3, N, O + A)."""
    rows = rows_with_past(episodes, 2) - np.arange(3)[:, None]
    return np.concatenate([episodes.observations[rows], episodes.actions[rows]], -1, dtype=float)


class _Law:
    """The logs' linear dynamics, which an expert in the same units also roughly obeys."""

    def __init__(self, logs: Episodes):
        self._size, steps = logs.widths[0], _steps(logs)
        self.fit = Regression([*steps[1:]], self._changes(steps))
        self._is_lawful = self.fit.is_sound & (self._errors(steps) < 0.25)

    def _changes(self, steps: Array) -> Array:
        return np.asarray((steps[0] - steps[1])[:, : self._size])

    def _errors(self, steps: Array) -> Array:
        changes = self._changes(steps)
        misses, moves = np.abs([self.fit.misses([*steps[1:]], changes), changes]).mean(1)
        return np.asarray(misses / np.where(moves > 0, moves, np.inf))

    def error(self, steps: Array) -> float:
        """Find the worst relative miss among the columns that it predicts well in the logs."""
        return float(self._errors(steps)[self._is_lawful].max(initial=0))


def _other_units(
    logs: Episodes, expert: Episodes, own: Array, usual: Array
) -> tuple[Array, str] | None:
    """Find the expert's columns that seem to be in another unit, and an example of that unit.

    The best evidence is a usual conversion after which the expert obeys the logs' dynamics. Next
    best is one that brings a far-off column into the logs' range.
    """
    if expert.widths != logs.widths or len(expert) < _FEWEST_ROWS:
        return None
    span = np.where(usual[1] > usual[0], usual[1] - usual[0], np.inf)
    gap = np.maximum(own[0] - usual[1], usual[0] - own[1])
    is_far = (gap > _FAR_APART * span) | (own[1] - own[0] > _FAR_WIDER * span)
    steps, law, error = _steps(expert)[:, :2000], None, 0.0
    if min(steps.shape[1], len(rows_with_past(logs, 2))) >= _FEWEST_ROWS:
        error = (law := _Law(logs)).error(steps)
    by_law, by_range = [], []
    for factor, offset, text in _CONVERSIONS:
        low, high = (own - offset) / factor
        fits = (low > usual[0] - span / 2) & (high < usual[1] + span / 2) & np.isfinite(span)
        if (columns := is_far & fits).any():
            by_range.append((-np.mean(((high - low) / span)[columns]), columns, text))
        if not law or error < 0.5:
            continue
        is_observed = np.arange(len(span)) < logs.widths[0]
        is_odd = (own != own.clip(*usual)).any(0)
        groups = [fits & x for x in (is_observed, ~is_observed, is_odd)]
        for columns in [*groups, *np.diag(fits)[fits][:24]]:
            converted = np.where(columns, (steps - offset) / factor, steps)
            if (left := law.error(converted)) < min(0.25, 0.1 * error):
                by_law.append((left, columns, text))
    best = min(by_law or by_range, key=lambda x: x[0], default=None)
    return best and (np.flatnonzero(best[1]), best[2])


def expert_beyond_logs(logs: Episodes, expert: Episodes) -> Iterator[Finding]:
    """Report an expert that seems to be in other units, or that goes beyond the logs."""
    size, names = logs.widths[0], [name for own in names_of(logs) for name in own]
    if expert.widths != logs.widths:  # Only the observations can be compared.
        expert = replace(expert, actions=expert.actions[:, :0])
    own = _usual_ranges(expert)
    usual = _usual_ranges(logs)[:, : own.shape[1]]

    def ranges(columns: Array) -> str:
        return "; ".join(
            f"{names[x]} runs from {own[0, x]:.3g} to {own[1, x]:.3g}, and in the logs from "
            f"{usual[0, x]:.3g} to {usual[1, x]:.3g}"
            for x in columns[:_NAMED]
        )

    if found := _other_units(logs, expert, own, usual):
        yield Finding(
            f"{ranges(found[0])}. It seems to be in other units than the logs, as with {found[1]}. "
            "Convert it, or name the units, as in `angle [deg]`",
            stops=True,
        )
        return
    span, width = usual[1] - usual[0], own[1] - own[0]
    is_odd = (width > _WIDER * span) | (own[0] > usual[1] + span) | (own[1] < usual[0] - span)
    # An expert may keep a state small, but hardly all that it commands.
    is_odd[size:] |= ((_SMALLER * np.abs(own).max(0) < np.abs(usual).max(0)) & (width > 0))[size:]
    is_odd &= (span > 0) & (len(expert) >= _FEWEST_ROWS / 2)
    if is_odd.any():
        question = "Are the units and the order of the columns the same?"
        yield Finding(f"{ranges(np.flatnonzero(is_odd))}. {question}")
    shown = expert.observations[:: len(expert) // _ROWS + 1]
    shares = ((shown < logs.observations.min(0)) | (shown > logs.observations.max(0))).mean(0)
    shares[is_odd[:size]] = 0  # Those have just been named.
    if count := (shares > _OFTEN).sum():
        yield Finding(
            f"{ranges(np.argsort(-shares)[:count])}. In {shares.max():.0%} of its steps the expert "
            "is beyond the logs, where the model has only those steps to go by"
        )


def actions_beyond_logs(logs: Episodes, expert: Episodes) -> Iterator[str]:
    """Count the expert's unseen actions. Both must have been clipped to the task's bounds."""
    low, high = logs.actions.min(0), logs.actions.max(0)
    margin = _MARGIN * (high - low)
    if expert.actions.size and (count := expert.count_actions_outside(low - margin, high + margin)):
        yield (
            f"{count} of its action values lie beyond the range of the logs, "
            "so the model has not seen such actions"
        )


def targets_beyond(
    logs: Episodes, expert: Episodes | None, targets: Mapping[int, float | Array]
) -> Iterator[Finding]:
    """Report targets that no recording comes near. Each is a value, or a set-point's values."""
    for column, target in targets.items():
        values = np.concatenate([x.observations[:, column] for x in (logs, expert) if x])
        low, high = values.min(), values.max()
        gaps = np.atleast_1d(np.maximum(low - target, target - high))
        if high > low and (gaps > _MARGIN * (high - low)).mean() > _OFTEN:
            is_absurd = bool(gaps.min() > _FAR_TARGET * (high - low))
            advice = "The model has to guess there"
            if is_absurd:
                advice = "Is the target in the column's unit?"
            yield Finding(
                f"the goal asks {names_of(logs)[0][column]} to be "
                f"{np.atleast_1d(target)[gaps.argmax()]:.4g}, and it was only recorded from "
                f"{low:.4g} to {high:.4g}. {advice}",
                stops=is_absurd,
            )
