"""A time column as seconds, and what its stamps say of the period."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.errors import UnderstudyError
from ..assembly.columns import Column
from ..assembly.names import TIME_UNITS, Selection, stated_time_unit
from ..episodes import Array

_DAY = TIME_UNITS["d"]
_SINCE_1970 = 9e8, 4e9  # These seconds span the years 1998 to 2096.
# Excel and MATLAB count the days of 1982 to 2064 so. Each range maps to its count for 1970.
_DAY_COUNTS = {(30_000, 60_000): 25_569, (723_960, 753_960): 719_529}
_DIGITS_OF_DATES = 1.99e13, 2.1e13  # They bound stamps such as 20240304100000.
# A step without a unit is in seconds below the first, and in nanoseconds above the second.
_LONG_STEP, _NANOSECOND_STEP = 31, 2e6
_FASTEST_BOOT_STEP = 100  # A clock that counts microseconds since booting takes no shorter step.
# A step in seconds is never shorter than the first, and seldom shorter than the second.
_FASTEST_IN_SECONDS, _USUAL_IN_SECONDS = 2e-4, 2e-3
_USUAL_STEPS = [
    n * unit for unit in (1, 60, 3600) for n in (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30)
]
_STD_PER_MEDIAN = 1.4826  # It turns a median deviation into a standard one.


class NoClockError(UnderstudyError):
    """A column that is named like a clock holds something else."""


class Origin(NamedTuple):
    """It is a clock's first stamp: a number of `unit` seconds, or a date if there is no unit."""

    name: str
    stamp: Any
    unit: float | None = None
    is_ambiguous: bool = False  # Its day and month could be swapped.

    def since(self, other: "Origin") -> float:
        if bool(self.unit) != bool(other.unit):
            raise UnderstudyError(f"only one of '{self.name}' and '{other.name}' holds dates")
        if self.unit and other.unit:
            return float(self.stamp * self.unit - other.stamp * other.unit)
        return float((self.stamp - other.stamp) / np.timedelta64(1, "s"))


class Clock(NamedTuple):
    name: str
    seconds: Array  # They count from `origin`, and are NaN where a cell holds no time.
    origin: Origin


@dataclass(frozen=True)
class Rate:
    period: float
    jitter: float  # This is the std of a step's length, in seconds.
    longest: float  # A longer step is a gap.

    @classmethod
    def of(cls, intervals: Array) -> Self | None:
        """Measure it from the times between rows, or return None if the clock never advances."""
        if not len(forward := intervals[intervals > 0]):
            return None
        usual = float(np.partition(forward, middle := (len(forward) - 1) // 2)[middle])
        spread = _STD_PER_MEDIAN * float(np.partition(np.abs(forward - usual), middle)[middle])
        # Stamps that jitter stay under two periods; a lost row reaches that.
        longest = usual + min(max(usual / 2, 6 * spread), max(0.75 * usual, 3 * spread))
        steps = forward[forward <= longest]
        return cls(float(steps.mean()), float(steps.std()), longest)


def _is_near(value: float, other: float, share: float) -> bool:
    return abs(value - other) <= share * value


def _is_usual(seconds: float) -> bool:
    return any(_is_near(seconds, x, 0.002) for x in (*_USUAL_STEPS, _DAY))


def _unit_by_size(name: str, first: float, step: float, warnings: list[str]) -> float:
    """Find the unit that fits the stamps' size and their step. If two fit, the user decides."""
    doubt = UnderstudyError(
        f"'{name}' starts at {first:.12g} and goes up by {step:.6g}, which several units fit. "
        "Give its unit in data.columns.time_unit: d, h, min, s, ms, us or ns"
    )
    if any(low < first < high for low, high in _DAY_COUNTS) and 0 < step < 1:
        # A minute is no round number of days, and 0.02 days are no step that a logger would take.
        is_round = _is_near(step, float(f"{step:.3g}"), 1e-5)
        is_whole = _is_usual(step * _DAY)
        if not is_round and (is_whole or step < _FASTEST_IN_SECONDS):
            return _DAY
        if is_whole or (not is_round and step < _USUAL_IN_SECONDS):
            raise doubt
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if _SINCE_1970[0] < unit * first < _SINCE_1970[1]:
            # Otherwise it is a finer unit, some minutes after the computer started.
            is_unix = unit * step < _FASTEST_BOOT_STEP or _is_usual(unit * step) or unit < 1e-3
            return unit if is_unix else unit * 1e-6
    if _LONG_STEP <= step < _NANOSECOND_STEP and not (_is_usual(step) and step <= 3600):
        raise doubt
    if step >= 1:
        warnings.append(
            f"'{name}' names no unit, and is taken for "
            f"{'nanoseconds' if step >= _NANOSECOND_STEP else 'seconds'}; "
            "data.columns.time_unit says otherwise"
        )
    return 1e-9 if step >= _NANOSECOND_STEP else 1.0


def _numbers(name: str, values: Array, first: Any, selection: Selection) -> Clock:
    # The first stamp is subtracted first, since float64 would round nanoseconds since 1970.
    ticks = (values - first).astype(float)
    unit = stated_time_unit(name) or TIME_UNITS.get(selection.time_unit or "")
    if not unit:
        rate = Rate.of(np.abs(np.diff(ticks)))
        unit = _unit_by_size(name, float(first), rate.period if rate else 0, selection.warnings)
    seconds, unix = ticks * unit, float(first) * unit
    for (low, high), offset in _DAY_COUNTS.items():
        if unit == _DAY and low < first < high:
            # A count of days is too coarse for more digits.
            seconds, unix = seconds.round(3), round((first - offset) * _DAY, 3)
    if _SINCE_1970[0] < unix < _SINCE_1970[1]:
        return Clock(name, seconds, Origin(name, np.datetime64(round(unix * 1e6), "us")))
    return Clock(name, seconds, Origin(name, first, unit))


def read_clock(column: Column, selection: Selection, may_lack: bool = False) -> Clock:
    """Read numbers, dates or times of day. With `may_lack`, some cells may hold no time."""
    name, values, is_ambiguous = column.name, column.values.reshape(len(column.values), -1), False
    if values.shape[1] != 1:
        raise NoClockError(f"'{name}' has {values.shape[1]} values in a row, and a clock has one")
    values, (low, high) = values[:, 0], _DIGITS_OF_DATES
    if values.dtype.kind in "if" and low < values[0] < high and not stated_time_unit(name):
        from pandas import to_datetime  # It is slow to import.

        dates = to_datetime(np.strings.mod("%.0f", values), format="%Y%m%d%H%M%S", errors="coerce")
        values = values if dates.hasnans else dates.to_numpy()
    if values.dtype.kind in "OSU":
        from .dates import parse_dates  # pandas is slow to import.

        values, is_ambiguous = parse_dates(name, values, selection)
    if values.dtype.kind not in "iufmM":
        raise NoClockError(f"'{name}' holds neither numbers nor dates")
    is_known = np.isfinite(values)
    if 2 * is_known.sum() <= len(values) or not (may_lack or is_known.all()):
        row = is_known.argmin()
        found = str(np.ravel(column.values)[row])[:40]
        raise NoClockError(f"'{name}' has {found!r} in row {row}, which is no number or date")
    if values.dtype.kind in "iuf":
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
        return _numbers(name, values, values[is_known.argmax()], selection)
    first, second = values[is_known.argmax()], np.timedelta64(1, "s")
    is_date = values.dtype.kind == "M"
    origin = Origin(name, first, None, is_ambiguous) if is_date else Origin(name, first / second, 1)
    return Clock(name, (values - first) / second, origin)


def optional_clock(column: Column, selection: Selection, may_lack: bool = False) -> Clock | None:
    """Read a clock. A column that is none only gives a warning, unless the user named it as one."""
    try:
        return read_clock(column, selection, may_lack)
    except NoClockError as error:
        if selection.needs_clock:
            raise
        selection.warnings.append(f"{error}, so it is not used as a clock")
        return None
