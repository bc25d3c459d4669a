"""Choose the rows of a file by `data.expert_where` and `data.exclude`."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ...core.names import is_called, without_role
from ..config import DataConfig
from ..episodes import Array, Episodes
from ..errors import listing
from .conditions import Name, Operand, holds

_TIME_OF_DAY = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


def _column(episodes: Episodes, name: str, file: str) -> Array:
    if name in episodes.marks:
        if (values := episodes.marks[name]).size != len(episodes):
            raise UnderstudyError(f"{name} has several values in a row, and a condition needs one")
        return values.ravel()
    for values, names in zip(
        (episodes.observations, episodes.actions), episodes.names, strict=True
    ):
        for place, own in enumerate(names):
            if is_called(own, name) or is_called(own, without_role(name)):
                return np.asarray(values[:, place])
    if name == "file":
        return np.array([file])
    raise UnderstudyError(f"the file has no column {name}. Text to compare with needs quotes")


def _numbers(values: Array, kind: np.dtype) -> Array:
    if values.dtype.kind in "OSU":
        text = np.strings.lower(values.astype(str))
        values = np.select([text == "true", text == "false", text == ""], ["1", "0", "nan"], text)
    return values.astype(kind)


def _times(episodes: Episodes, other: Operand) -> tuple[Array, Any]:
    """Return the clock and the value that it is compared with, both as numbers or as dates."""
    assert episodes.times is not None
    origin = episodes.origin
    if not isinstance(other, str):
        start, unit = (origin.stamp, origin.unit) if origin and origin.unit else (0, 1)
        return (float(start) + episodes.times / unit).round(9), other
    if not origin or origin.unit:
        raise UnderstudyError(
            f"the clock holds no dates, so compare it with a number, not {other!r}"
        )
    dates = origin.stamp + (episodes.times * 1e6).round().astype("timedelta64[us]")
    try:
        if _TIME_OF_DAY.fullmatch(other):
            start = np.datetime64("1970-01-01")
            return dates - dates.astype("datetime64[D]"), np.datetime64(f"{start}T{other}") - start
        value = np.datetime64(other)
    except ValueError:
        raise UnderstudyError(f"write {other!r} like '2024-03-04 10:00' or '10:00'") from None
    if origin.is_ambiguous:
        raise UnderstudyError("its day and month could be either way: set data.columns.day_first")
    return dates, value


def _rows_where(episodes: Episodes, condition: str, file: str) -> Array:
    clock_names = ("time", episodes.origin.name if episodes.origin else "")

    def compare(how: Callable[[Any, Any], Any], left: Operand, right: Operand) -> Any:
        if not isinstance(left, Name):
            return compare(lambda a, b: how(b, a), right, left)
        is_clock = episodes.times is not None and any(is_called(x, left.text) for x in clock_names)
        if is_clock and not isinstance(right, Name):
            return how(*_times(episodes, right))
        own = _column(episodes, left.text, file)
        other = _column(episodes, right.text, file) if isinstance(right, Name) else right
        if own.dtype.kind in "OSU" and np.asarray(other).dtype.kind in "OSU":
            texts = (np.strings.strip(np.asarray(x, str)) for x in (own, other))
            return how(*map(np.strings.lower, texts))
        try:
            kind = own.dtype if own.dtype.kind == "f" else np.dtype(float)
            return how(_numbers(own, kind), _numbers(np.asarray(other), kind))
        except ValueError:
            found = listing(np.unique(own[:10_000].astype(str)), 6)
            raise UnderstudyError(f"{left.text} holds {found}, unlike {right!r}") from None

    return np.broadcast_to(holds(condition, compare), len(episodes))


def chosen_rows(episodes: Episodes, config: DataConfig, file: str) -> Episodes | None:
    """Make an episode of each chosen stretch, or return None if no row is left."""
    unwanted = np.zeros(len(episodes), bool)
    if config.exclude:
        with blaming("data.exclude"):
            unwanted |= _rows_where(episodes, config.exclude, file)
        episodes.warnings.append(
            f"data.exclude leaves out {unwanted.sum():,} of its {len(episodes):,} rows"
        )
    if config.expert_where:
        with blaming("data.expert_where"):
            unwanted |= ~_rows_where(episodes, config.expert_where, file)
        episodes.warnings.append(
            f"data.expert_where marks {(~unwanted).sum():,} of its {len(episodes):,} rows"
        )
    return None if unwanted.all() else episodes.without(unwanted)
