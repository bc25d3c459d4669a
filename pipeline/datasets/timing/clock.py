"""A time column as seconds, and what its stamps say of the period."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.errors import UnderstudyError
from ...core.names import canonical, split_unit
from ..columns import Column
from ..episodes import Array

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
_SINCE_1970 = 9e8, 4e9  # seconds: the years 1998 to 2096
_NANOSECOND_STEPS = 1e5
_SPREADS, _STD_PER_MEDIAN = 6, 1.4826


class NoClockError(UnderstudyError):
    """A column that is named like a clock holds something else."""


def _unit(name: str, values: Array, warnings: list[str]) -> float:
    if stated := _UNITS.get(split_unit(name)[1].lower() or canonical(name).rpartition("_")[2]):
        return stated
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if _SINCE_1970[0] < unit * float(values[0]) < _SINCE_1970[1]:
            return unit
    step = float(np.median(np.abs(np.diff(values.astype(float))))) if len(values) > 1 else 0
    if step >= 1:
        warnings.append(
            f"'{name}' names no unit, and is taken for "
            f"{'nanoseconds' if step >= _NANOSECOND_STEPS else 'seconds'}; "
            "data.columns.time_unit says otherwise"
        )
    return 1e-9 if step >= _NANOSECOND_STEPS else 1.0


def seconds(column: Column, unit: str | None, warnings: list[str]) -> Array:
    """Since the first row."""
    name, values = column.name, column.values.reshape(len(column.values), -1)
    if values.shape[1] != 1:
        raise NoClockError(f"'{name}' has {values.shape[1]} values in a row, and a clock has one")
    if (values := values[:, 0]).dtype.kind in "OU":
        from .dates import parse_dates  # pandas is slow to import.

        values = parse_dates(name, values)
    if values.dtype.kind in "mM":
        found = (values - values[0]) / np.timedelta64(1, "s")
    elif values.dtype.kind in "iuf":
        # Subtracted first, since float64 cannot tell nanoseconds since 1970 apart.
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
        found = (values - values[0]) * (_UNITS[unit] if unit else _unit(name, values, warnings))
    else:
        raise NoClockError(f"'{name}' holds neither numbers nor dates")
    if len(odd := np.flatnonzero(~np.isfinite(found))):
        raise NoClockError(f"'{name}' row {odd[0]} (counted from 0) is {values[odd[0]]}")
    return np.asarray(found)


@dataclass(frozen=True)
class Rate:
    period: float
    jitter: float  # the std of a step's length, in seconds
    longest: float  # a longer step is a gap

    @classmethod
    def of(cls, intervals: Array) -> Self | None:
        """From the times between rows. None if the clock never advances."""
        if not len(forward := intervals[intervals > 0]):
            return None
        usual = float(np.quantile(forward, 0.5, method="lower"))
        spread = _STD_PER_MEDIAN * float(np.median(np.abs(forward - usual)))
        # Stamps that jitter stay under two periods; a lost row reaches that.
        longest = usual + min(max(usual / 2, _SPREADS * spread), max(0.75 * usual, 3 * spread))
        steps = forward[forward <= longest]
        return cls(float(steps.mean()), float(steps.std()), longest)
