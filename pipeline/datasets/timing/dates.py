"""Dates and times of day, from text."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UnderstudyError
from ..episodes import Array
from .clock import NoClockError


def parse_dates(name: str, cells: Any, unit: str = "row") -> Array:
    """As datetime64. Only differences count, so day and month may be taken in either order.

    `unit` is what the cells' index counts.
    """
    text = (
        pd.Series(cells).astype(str).str.strip().str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    )
    if (is_time := text.str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?")).all():
        return np.asarray(np.datetime64(0, "ns") + pd.to_timedelta(text).to_numpy())
    # A layout is guessed from the first cell, which may lack the fraction that others have.
    padded = text.str.replace(r"(:\d\d:\d\d)(?![.\d])", r"\1.0", regex=True)
    attempts = []
    for options in ({"format": "ISO8601"}, {"dayfirst": True}, {"dayfirst": False}):
        if "dayfirst" in options and not pd.tseries.api.guess_datetime_format(padded.iloc[0]):
            break
        with warnings.catch_warnings(action="ignore"):
            attempts.append(pd.to_datetime(padded, utc=True, errors="coerce", **options))
        if attempts[-1].notna().all():
            return np.asarray(attempts[-1].dt.tz_localize(None).to_numpy("datetime64[ns]"))
    place = max(int(x.to_numpy(bool).argmin()) for x in (is_time, *(x.notna() for x in attempts)))
    if not place:
        raise NoClockError(f"'{name}' has {text.iloc[0][:40]!r}, which is no number or date")
    raise UnderstudyError(
        f"{unit} {text.index[place]}, column '{name}' is {text.iloc[place][:40]!r}, "
        "which is no date"
    )
