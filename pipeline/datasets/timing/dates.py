"""Dates, times of day and durations, from text."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from ...core.errors import UnderstudyError
from ...core.names import canonical
from ..assembly.names import Selection
from ..episodes import Array

_STAMP = (
    r"(?i)^(?:(?P<days>\d+) days?,? |(?P<date>[^:]*?\w)[,T_\s]+)??"
    r"(?P<a>\d+):(?P<b>\d\d?)(?::(?P<c>\d\d?))?(?:[.,:](?P<part>\d+))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:[a-z]{1,4})?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
# Each layout says whether its day comes before its month, or None if nobody could doubt it.
_ORDERS: dict[str, bool | None] = {
    **dict.fromkeys(("%Y %m %d", "%Y%m%d"), None),
    **{f"%d {month} {year}": None for month in ("%b", "%B") for year in ("%Y", "%y")},
    **{f"{day}{month} %d %Y": None for day in ("", "%a ", "%A ") for month in ("%b", "%B")},
    **{"%d %m %Y": True, "%m %d %Y": False, "%d %m %y": True, "%m %d %y": False, "%y %m %d": None},
}
_DAY, _HOUR = 86_400, 3600


def _rolled_over(seconds: Array, turn: int) -> Array:
    """Unwrap a clock that starts again every `turn` seconds, as one without a date does."""
    known = seconds[is_known := ~np.isnan(seconds)]
    if not len(known) or known.max() >= turn:
        return seconds
    steps = np.diff(known, prepend=known[0])
    is_turn = turn - np.abs(steps) < 3 * np.median(np.abs(steps))
    seconds[is_known] -= turn * np.cumsum(is_turn * np.sign(steps))
    return seconds


def _with_days(dates: pa.Array, seconds: Array, day_first: bool | None) -> tuple[Array, bool]:
    """Add the dates to the seconds, and tell whether their day and month could be swapped.

    Of the orders that read the most dates, the one in which they lie closest together wins.
    """
    coded = dates.fill_null("").dictionary_encode()
    days = pd.Series(coded.dictionary.to_pylist()).str.replace(r"[\W_]+", " ", regex=True)
    places, readings = np.asarray(coded.indices), []
    for layout, is_day_first in _ORDERS.items():
        if day_first is None or is_day_first in (None, day_first):
            parsed = pd.to_datetime(days, format=layout, errors="coerce").to_numpy("datetime64[s]")
            known = np.sort(parsed[~np.isnat(parsed)])
            missing = np.bincount(places)[np.isnat(parsed)].sum()
            span = np.log1p(np.diff(known).astype(float)).sum()
            readings.append(((missing, round(span, 6)), is_day_first, parsed))
    score, _, best = min(readings, key=lambda x: x[0])
    rivals = [x for own, order, x in readings if own == score and order is not None]
    # Dates with points have their day first everywhere.
    has_points = any("." in x for x in coded.dictionary.to_pylist()[:3])
    is_ambiguous = not has_points and any((x != best)[~np.isnat(best)].any() for x in rivals)
    return best[places] + (seconds * 1e6).round().astype("timedelta64[us]"), is_ambiguous


def parse_dates(name: str, cells: Array, selection: Selection) -> tuple[Array, bool]:
    """Return dates or durations, with NaT for other text, and whether day and month are unclear."""
    series = pd.Series(cells).astype("string").str.strip()
    if all(map(_ISO.match, series.dropna()[:: len(series) // 9 + 1])):
        dates = pd.to_datetime(series, utc=True, errors="coerce", format="ISO8601")
        if dates.count() == series.count():
            return dates.dt.tz_localize(None).to_numpy(), False
    text = pa.chunked_array(pa.table({"": series})[""]).combine_chunks()
    # Spreadsheets write midnight as the date alone.
    text = compute.replace_substring_regex(text, r"^([^:]*\d[-./ ]\w+[-./ ,]+\d+)$", r"\1 0:00:00")
    found = compute.extract_regex(text, _STAMP)
    parts = dict(zip((x.name for x in found.type), found.flatten(), strict=True))

    def has(key: str) -> Array:
        return np.asarray(compute.not_equal(parts[key], "").fill_null(False))

    def number(key: str, prefix: str = "0") -> Array:
        digits = compute.binary_replace_slice(parts[key], 0, 0, prefix)
        return np.asarray(digits.cast(pa.float64()), float)

    a, b, half = number("a"), number("b"), compute.utf8_lower(parts["half"]).fill_null("")
    a = np.where(has("half"), a % 12 + 12 * np.asarray(compute.equal(half, "p")), a)
    seconds = _DAY * number("days") + _HOUR * a + 60 * b + number("c") + number("part", "0.")
    if (is_zoned := has("zone")).any():
        zones = parts["zone"].filter(is_zoned).cast(pa.float64()).to_numpy()
        minutes = np.copysign(number("zone_minutes")[is_zoned], zones)
        seconds[is_zoned] -= _HOUR * zones + 60 * minutes
    if has("date").any():
        return _with_days(parts["date"], seconds, selection.day_first)
    turn = _DAY
    if has("a").any() and not (has("c") | has("half")).any():
        in_seconds = has("part").any() or canonical(name).endswith("mm_ss")
        if not (in_seconds or selection.time_unit or canonical(name).endswith("h_mm")):
            raise UnderstudyError(
                f"'{name}' has {series.dropna().iloc[0]!r}, which could end in minutes or in "
                "seconds. Set data.columns.time_unit to min or to s"
            )
        if in_seconds or selection.time_unit == "s":
            seconds, turn = 60 * a + b + number("part", "0."), _HOUR
    times = (_rolled_over(seconds, turn) * 1e6).round().astype("timedelta64[us]")
    return times, False
