"""Signals that each have their own clock, and the one place that puts them on common rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.errors import UnderstudyError
from ...core.names import canonical, column_names, is_called, is_set_point
from ..assembly.columns import Column, assemble, check_declared
from ..config import ColumnsConfig, DataConfig
from ..episodes import Array, Episodes
from ..errors import NoDataError
from ..outliers import error_codes
from .clock import Origin, Rate
from .resampling import FASTER, commanded, held, measured, summed

SAME_PERIOD = 1.05  # Periods within this ratio count as the same.
_STEADY = 2.2  # Nine in ten of a stream's intervals are under this many times their median.
_LOST_COMMANDS = 5  # A command stands through this many of its periods.
_MUCH_SLOWER = 8  # A signal whose period is so many steps long is held, and not interpolated.
_FEW_CHANGES = 20  # Fewer samples do not show a rate.
_OFF_BEAT = 0.12  # Stamps within this share of a period belong to the same cycle.
_LITTLE, _FEWEST_ROWS = 0.2, 10  # A file must keep this share of its rows, and this number.
_INCREMENT = re.compile(r"(^|_)(incr?|increments?)(_|\d|$)")
_DELTA = re.compile(r"(^|_)(delta|δ\w*|d[xyzq]|dpos|dtheta)(_|\d|$)")


def check_enough_is_left(kept: int, rows: int, cause: str) -> None:
    if kept < rows and kept < max(_LITTLE * rows, _FEWEST_ROWS):
        raise NoDataError(f"{cause}. Only {kept:,} of its {rows:,} rows would be left")


def is_steady(intervals: Array) -> bool:
    """Tell a stream, which may jitter or skip beats, from events that come at any time."""
    forward = intervals[intervals > 0]
    return len(forward) > 3 and bool(np.quantile(forward, 0.9) <= _STEADY * np.median(forward))


@dataclass(frozen=True)
class Signal:
    name: str  # It includes the unit, if that is known.
    times: Array  # (N,) seconds
    values: Array  # They are (N, D) numbers with NaN in a bad sample, or (N,) texts.

    @cached_property
    def period(self) -> float:
        """Return the mean interval, without gaps and bursts."""
        intervals = np.diff(self.times)
        if not (rate := Rate.of(intervals)):
            return np.inf
        usual = np.median(intervals[(intervals > 0) & (intervals <= rate.longest)])
        near = intervals[np.abs(intervals / usual - 1) < 0.5]
        return float(near.mean()) if len(near) else rate.period

    @cached_property
    def is_stream(self) -> bool:
        return is_steady(np.diff(self.times))

    @cached_property
    def longest(self) -> float:
        """Return the longest interval that is no gap."""
        intervals = np.diff(self.times)
        if not (rate := Rate.of(intervals)):
            return np.inf
        return max(rate.longest, 1.1 * float(np.quantile(intervals, 0.75)))

    def with_values(self, name: str, values: Array) -> "Signal":
        """Make another signal on the same clock, which need not be measured again."""
        other = Signal(name, self.times, values)
        vars(other).update(period=self.period, is_stream=self.is_stream, longest=self.longest)
        return other

    def checked(self, is_command: bool) -> "Signal":
        """Sort by time, keep one sample for each stamp, and replace error codes by NaN."""
        rows = np.flatnonzero(np.isfinite(self.times))
        rows = rows[self.times[rows].argsort(kind="stable")]
        rows = rows[np.diff(self.times[rows], append=np.inf) > 0]
        if not len(rows):
            raise NoDataError(f"'{self.name}' has no samples")
        if self.values.dtype.kind not in "biuf":
            return Signal(self.name, self.times[rows], self.values[rows])
        values = self.values[rows].reshape(len(rows), -1).astype(float)
        for column in values.T:
            column[~(np.abs(column) < np.finfo(np.float32).max)] = np.nan
            column[error_codes(column, is_command)] = np.nan
        return Signal(self.name, self.times[rows], values)

    def sound(self) -> "Signal":
        """Drop the bad samples."""
        if (is_sound := ~np.isnan(self.values).any(1)).all():
            return self
        if not is_sound.any():
            raise NoDataError(f"'{self.name}' has no valid sample")
        return Signal(self.name, self.times[is_sound], self.values[is_sound])

    def stands(self, period: float, is_command: bool, columns: ColumnsConfig) -> bool:
        """Tell whether it is logged when it changes, so that silence means no change."""
        if is_command or not self.is_stream:
            return not self.is_stream
        is_rare = len(self.times) < _FEW_CHANGES and self.period > _MUCH_SLOWER * period
        repeats = (self.values[1:] == self.values[:-1]).all(1).any()
        return (is_rare or is_set_point(self.name, columns.set_points)) and not repeats

    def covers(self, grid: Array, period: float, is_command: bool, columns: ColumnsConfig) -> Array:
        """Mark the times with a sound sample at hand, or one on each side and no gap."""
        margin = (period if is_command else min(period, self.period)) * (0.5 - 1e-6)
        place = np.searchsorted(self.times, grid + margin, side="right") - 1
        is_bad = np.append(np.isnan(self.values).any(1), True)
        covered = ~is_bad[place]
        if not self.stands(period, is_command, columns):
            longest = _LOST_COMMANDS * self.period if is_command else self.longest
            age, ahead = grid - self.times[place], np.diff(self.times, append=np.inf)[place]
            # After its last sample, a command holds a little, and a slow sensor for one period.
            is_slow = is_command or self.period >= _MUCH_SLOWER * period
            last = self.period - margin if is_slow else 0
            is_over = np.isinf(ahead) & is_command & (grid[-1] - self.times[-1] <= longest)
            covered &= (age <= max(margin, last)) | (ahead <= longest) | is_over
        if is_command:  # A step's mean needs all of its commands.
            bad = np.append(0, is_bad[:-1].cumsum())
            within = np.searchsorted(self.times, [grid - 1e-6 * period, grid + margin + period / 2])
            covered &= (bad[within[1]] == bad[within[0]]) | (FASTER * self.period > period)
        return np.asarray(covered)


def _state(
    signal: Signal,
    grid: Array,
    actions: Array,
    period: float,
    columns: ColumnsConfig,
    warnings: list[str],
) -> Array:
    """Return a measured signal's values at the times of `grid`."""
    times, values, own = signal.times, signal.values, signal.period
    # Between samples that bear no relation to each other, as a set-point's, nothing is known.
    is_rough = own > FASTER * period and len(times) > 1
    if is_rough:
        usual_steps = np.median(np.abs(np.diff(values, axis=0)), axis=0)
        is_rough = bool((usual_steps > np.ptp(values, axis=0) / 5).any())
    if is_rough or own >= _MUCH_SLOWER * period or is_set_point(signal.name, columns.set_points):
        return held(times, values, grid + _OFF_BEAT * min(own, period))
    if signal.is_stream and own > FASTER * period:
        warnings.append(
            f"'{signal.name}' comes only every {own:.2g} s, and is interpolated. A deployed policy "
            f"will get older readings of it than it trained on, unless data.period is {own:.2g}"
        )
    if abs(own / period - 1) < _OFF_BEAT:
        # Samples of the same cycle are taken as they are, although their stamps differ a little.
        lag = grid - held(times, times, grid + own / 2)
        if (is_same := np.abs(lag) < _OFF_BEAT * own).mean() > 0.5:
            grid = grid - is_same * lag
    longest = signal.longest if signal.is_stream else _MUCH_SLOWER * period
    found = measured(signal.name, times, values, grid, actions, period, own, longest)
    in_pause = held(times, np.diff(times, append=np.inf), grid) > max(longest, _MUCH_SLOWER * own)
    is_late = grid - held(times, times, grid) > own / 2
    found[in_pause & is_late] = held(times, values, grid[in_pause & is_late])
    return found


def _is_increment(
    name: str, signal: Signal, column: int, states: Sequence[Signal], columns: ColumnsConfig
) -> bool:
    """Tell whether a command moves some state by its own amount in one of its own steps."""
    if columns.increments is not None:
        return any(is_called(x, entry) for entry in columns.increments for x in (name, signal.name))
    if _INCREMENT.search(canonical(name)):
        return True
    times, amounts = signal.times[:20_000], signal.values[:20_000, column][:-1]
    if (is_step := np.diff(times) <= signal.longest).sum() < _FEW_CHANGES:
        return False
    amounts, moves = amounts[is_step], False
    for state in (np.interp(times, x.times, own) for x in states for own in x.values.T):
        changes = np.diff(state)[is_step]
        for lag in range(3):
            sent, moved = amounts[: len(amounts) - lag], changes[lag:]
            moves |= bool(np.square(moved - sent).mean() < 0.1 * sent.var())
    is_delta = bool(_DELTA.search(canonical(name)))
    # A speed in a step of one second looks the same, and so a name has to bear it out.
    if (is_delta and not moves) or (moves and not is_delta and 0.7 < signal.period < 1.4):
        raise UnderstudyError(
            f"in a longer step, '{name}' must be summed if it is an increment, and averaged if it "
            "is not. List the increments in data.columns.increments, or give [] for none"
        )
    return moves


def on_grid(
    states: Sequence[Signal],
    commands: Sequence[Signal],
    grid: Array,
    period: float,
    columns: ColumnsConfig,
    warnings: list[str],
) -> tuple[Array, Array]:
    """Return the observations at these times, and the actions of the steps that begin there."""
    actions = [np.empty((len(grid), 0), np.float32)]
    for x in commands:
        longest = _LOST_COMMANDS * x.period if x.is_stream else np.inf
        actions.append(commanded(x.name, x.times, x.values, grid, period, longest))
        if period > SAME_PERIOD * x.period:
            width = x.values.shape[1]
            for column, name in enumerate(column_names({x.name: width}, width, "action")):
                if _is_increment(name, x, column, states, columns):
                    sums = summed(x.times, x.values[:, [column]], grid, period, x.period)
                    actions[-1][:, column] = sums[:, 0]
                    warnings.append(
                        f"'{name}' is an increment, and is summed over each step; "
                        "data.columns.increments says otherwise"
                    )
    taken = np.hstack(actions, dtype=np.float32)
    return np.hstack([_state(x, grid, taken, period, columns, warnings) for x in states]), taken


def _pace(states: Sequence[Signal], commands: Sequence[Signal]) -> Signal:
    """Return the signal that sets the period: the slowest command, unless all states are slower."""
    fastest = min([x for x in states if x.is_stream] or states, key=lambda x: x.period)
    if np.isinf(fastest.period):
        raise NoDataError(f"'{fastest.name}' has only one time stamp")
    # A command that changes now and then, as in a step test, does not say how fast one may act.
    rivals = [*(x for x in commands if x.is_stream and len(x.times) >= _FEW_CHANGES), fastest]
    return next(x for x in rivals if SAME_PERIOD * x.period >= max(y.period for y in rivals))


def _grid(pace: Signal, period: float, start: float, end: float) -> Array:
    """Return the pace's own stamps with their gaps filled, or new ones if those are uneven."""
    first = pace.times[0] - period * np.floor((pace.times[0] - start) / period + 1e-6).clip(0)
    check_declared("its rows on one period", (int((end - first) / period) + 1,))
    beats = np.diff(pace.times) / period
    if period != pace.period or (np.abs(beats / beats.round().clip(1) - 1) > _OFF_BEAT).any():
        return np.asarray(first + period * np.arange(int((end - first) / period + 1e-3) + 1))
    last = pace.times[-1] + period * max(0, round((end - pace.times[-1]) / period))
    stamps = np.unique(np.hstack([first, pace.times, last]))
    ticks = np.append(0, (np.diff(stamps) / period).round().cumsum())
    return np.asarray(np.interp(np.arange(ticks[-1] + 1), ticks, stamps))


def _covered(
    states: Sequence[Signal],
    commands: Sequence[Signal],
    grid: Array,
    period: float,
    columns: ColumnsConfig,
    warnings: list[str],
) -> Array:
    """Mark the times at which every signal has a value, and refuse if too few are left."""
    covered = {x.name: x.covers(grid, period, False, columns) for x in states}
    covered |= {x.name: x.covers(grid, period, True, columns) for x in commands}
    keep = np.all(list(covered.values()), axis=0)
    if keep.sum() < 2:
        spans = (f"'{x.name}' {x.times[0]:g} to {x.times[-1]:g} s" for x in (*states, *commands))
        raise NoDataError(f"its signals do not overlap in time: {', '.join(spans)}")
    if not keep.all():
        worst = min(covered, key=lambda name: covered[name].sum())
        time = grid[covered[worst].argmin()] - grid[0]
        cause = f"'{worst}' has no valid value at {time:.4g} s from the start"
        if keep.sum() < _FEWEST_ROWS:
            check_enough_is_left(int(keep.sum()), len(keep), cause)
        warnings.append(f"{(~keep).sum():,} of {len(keep):,} rows are left out, since {cause}")
    return np.asarray(keep)


def from_signals(
    layout: str,
    states: Sequence[Signal],
    commands: Sequence[Signal],
    marks: Mapping[str, Signal],
    config: DataConfig,
    origin: Origin | None = None,
) -> Episodes:
    """Make one run of the times at which all signals have values, and cut it where one has none."""
    columns, warnings = config.columns, list[str]()
    states, commands = [x.checked(False) for x in states], [x.checked(True) for x in commands]
    readings = [x for x in states if not is_set_point(x.name, columns.set_points)]
    pace = _pace(readings or states, commands)
    period = pace.period
    if config.period and any(x.period <= SAME_PERIOD * config.period for x in states):
        # Rows are made at the wanted period at once, so that nothing is resampled twice.
        period = period if abs(config.period / period - 1) < 0.005 else config.period
    ends = [x.times[-1] for x in states if not x.stands(period, False, columns)]
    start, end = min(x.times[0] for x in states), max(ends or [x.times[-1] for x in states])
    grid = _grid(pace, period, start, max(end, pace.times[0]))
    keep = _covered(states, commands, grid, period, columns, warnings)
    last = np.diff(np.flatnonzero(keep), append=-1) != 1
    states, commands, grid = [x.sound() for x in states], [x.sound() for x in commands], grid[keep]
    observations, actions = on_grid(states, commands, grid, period, columns, warnings)
    episodes = assemble(
        layout,
        Column("observations", observations),
        Column("actions", actions) if commands else None,
        ends=Column("ends", grid == grid[-1]),
        gaps=last,
    )
    rates = {f"every {x.period:.2g} s" if x.is_stream else "on change" for x in states + commands}
    if rates != {f"every {period:.2g} s"}:
        warnings.append(
            f"its signals come {', '.join(sorted(rates))}, and give a row every {period:.3g} s"
        )
    marks = {name: x.checked(True) for name, x in marks.items()}
    return replace(
        episodes,
        times=grid,
        period=period,
        origin=origin,
        warnings=[*episodes.warnings, *warnings],
        marks={k: held(x.times, x.values, grid + _OFF_BEAT * period) for k, x in marks.items()},
        observation_parts={x.name: x.values.shape[1] for x in states},
        action_parts={x.name: x.values.shape[1] for x in commands},
    )
