"""A table's columns as numbers, text or time stamps, whatever kind of file it came from."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from ...core.errors import UnderstudyError
from ..episodes import Array

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_LIST = r"(?s)^(\[.*\]|\(.*,(\s.*)?\))$"  # Spreadsheets write -1,5 as (1,5), which is no tuple.
_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "open"), 1.0),
    **dict.fromkeys(("false", "no", "off", "closed"), 0.0),
}
_OTHER = {".": ",", ",": "."}
_SPACES = "' \u00a0\u202f"  # Besides the other mark, these may stand between thousands.
# Such a number shows which mark is the decimal one. 1.250 does not, but 1.25 and 1,250,000 do.
CLEAR_DECIMALS = {
    mark: re.compile(
        rf"^[-+]?([\d{other}{_SPACES}]*[{mark}](\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
        rf"|(0\d*|[\d{other}{_SPACES}]{{4,}})?[{mark}]\d{{3}}"
        rf"|\d+([{other}]\d{{3}}){{2,}})$"
    )
    for mark, other in _OTHER.items()
}
_FIRST_CELLS = 8


def _matching(cells: Any, pattern: str) -> Array:
    return np.asarray(compute.match_substring_regex(cells, pattern).fill_null(False))


def _count(cells: Any, pattern: str) -> int:
    """Count the matches in Arrow, since its conversion to NumPy imports pandas, which is slow."""
    return compute.sum(compute.match_substring_regex(cells, pattern)).as_py() or 0


def _floats(cells: Any) -> Array:
    """Convert a column of numbers. DLPack saves the import of pandas, but cannot take blanks."""
    if cells.null_count or not len(cells):
        return np.array(cells, float)
    return np.concatenate([np.from_dlpack(x) for x in cells.chunks if len(x)])


def _commonest(counts: dict[str, int]) -> str | None:
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def to_numpy(name: str, column: Any) -> Array:
    """Convert a column. Lists in cells become further dimensions, and a blank becomes NaN."""
    shape = [len(column)]
    while hasattr(column.type, "value_field"):
        sizes = np.asarray(compute.list_value_length(column).fill_null(0))
        if len(odd := np.flatnonzero(sizes != sizes[0])):
            raise UnderstudyError(
                f"'{name}' row {odd[0]} has {sizes[odd[0]]} values, and row 0 has {sizes[0]}"
            )
        shape.append(int(sizes[0]))
        column = compute.list_flatten(column)
    is_flag = pa.types.is_boolean(column.type) and column.null_count
    is_decimal = pa.types.is_decimal(column.type)
    return np.asarray(column.cast(pa.float64()) if is_flag or is_decimal else column).reshape(shape)


@dataclass
class Cells:
    """It holds some columns of a table, each as an Arrow or a NumPy array."""

    columns: dict[str, Any]
    lines: Array | None = None  # It gives each row's line in a text file.
    sample: Sequence[Sequence[str]] = ()  # These whole rows may show the decimal mark.
    decimal: str | None = None
    has_semicolons: bool = False

    def _is_text(self, name: str) -> bool:
        return str(getattr(self.columns[name], "type", "")) in ("string", "large_string")

    def _plain(self, name: str) -> Array:
        cells = self.columns[name]
        if isinstance(cells, np.ndarray):
            return cells
        return _floats(cells) if cells.type == pa.float64() else to_numpy(name, cells)

    def text(self, name: str) -> Array:
        if not self._is_text(name):
            return self._plain(name)
        # 0 and 0.0 are one episode, or one mode.
        cells = compute.utf8_trim_whitespace(self.columns[name]).fill_null("")
        return np.asarray(compute.replace_substring_regex(cells, r"^(-?\d+)[.,]0+$", r"\1"))

    def blanks(self, name: str) -> Array:
        cells = self.columns[name]
        if self._is_text(name):
            return ~_matching(cells, r"\S")
        values = self._plain(name)
        return np.asarray((values != values).reshape(len(values), -1).all(1))

    def describe(self, name: str, row: int) -> str:
        place = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        cell = self.columns[name][row]
        found = "blank" if self.blanks(name)[row] else repr(str(cell).strip()[:40])
        return f"{place}, column '{name}' is {found}"

    def _mark(self, name: str, cells: Any) -> str:
        """Find the decimal mark from this column, or else from the file's other columns."""
        clear = {mark: _count(cells, x.pattern) for mark, x in CLEAR_DECIMALS.items()}
        if mark := self.decimal or _commonest(clear):
            return mark
        if not (seen := [x for x in _OTHER if _count(cells, rf"\d[{x}]\d{{3}}$")]):
            return "."
        mark, has_hundreds = seen[0], _count(cells, r"^-?\d{3}$")
        # Whatever writes 988 without decimals does not write 1.1 as 1.100.
        if has_hundreds and _count(cells, rf"[{mark}]\d\d0$"):
            return _OTHER[mark]
        others = "\n".join(x.strip() for row in self.sample for x in row)
        clear = {k: len(re.findall(f"(?m){x.pattern}", others)) for k, x in CLEAR_DECIMALS.items()}
        if shown := _commonest(clear):
            return shown
        if mark == "." and not (self.has_semicolons or has_hundreds):
            return mark
        example = cells[int(_matching(cells, f"[{mark}]").argmax())]
        raise UnderstudyError(
            f"in '{name}', the mark in {example} may stand for decimals or for thousands. "
            "Give the file's decimal mark in data.columns.decimal"
        )

    def _lists(self, name: str, cells: Any) -> Array:
        """Read cells such as `[1, 2]`. One whose length is not the usual one becomes NaN."""
        bare = compute.replace_substring_regex(cells, r"[\[\](),]", " ")
        parts = compute.utf8_split_whitespace(compute.utf8_trim_whitespace(bare))
        sizes = np.asarray(compute.list_value_length(parts).fill_null(0))
        is_whole = sizes == (width := np.bincount(sizes[sizes > 0]).argmax())
        values = np.full((len(cells), width), np.nan)
        inner = Cells({name: compute.list_flatten(parts.filter(is_whole))}, decimal=".")
        values[is_whole] = inner.numbers(name).reshape(-1, width)
        return values

    def numbers(self, name: str) -> Array:
        """Return a column's numbers, with NaN where a cell holds none."""
        if not self._is_text(name):
            return self._plain(name)
        cells = self.columns[name]
        with suppress(pa.ArrowInvalid):  # Most columns hold plain numbers, which Arrow can read.
            values = _floats(cells.cast(pa.float64()))
            if not _count(cells, r"\.") or self._mark(name, cells) == ".":
                return values
        cells = compute.replace_substring(compute.utf8_trim_whitespace(cells), "\u2212", "-")
        if 2 * _matching(cells[:1000], _LIST).sum() > len(cells[:1000].drop_null()):
            return self._lists(name, cells)
        # Spreadsheets and ledgers write -1.5 as (1.5) or as 1.5-.
        cells = compute.replace_substring_regex(cells, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
        cells = compute.utf8_rtrim(cells, "% ")
        mark = self._mark(name, cells)
        between = _OTHER[mark] + _SPACES
        thousands = rf"^[-+]?(0|[1-9]\d{{0,2}}([{between}]\d{{3}})*)([{mark}]\d*)?$"
        is_grouped = _matching(cells, thousands)
        ungrouped = compute.replace_substring_regex(cells, f"[{between}]", "")
        plain = compute.if_else(is_grouped, ungrouped, cells)
        is_number = is_grouped | ~_matching(cells, f"[{_OTHER[mark]}]")
        plain = compute.replace_substring(plain, ",", ".")
        is_number &= _matching(plain, _NUMBER)
        values = _floats(compute.if_else(is_number, plain, None).cast(pa.float64()))
        if np.isin(values[is_number], (0, 1)).all():  # Among other numbers, `No` is no zero.
            places = compute.index_in(compute.utf8_lower(cells), pa.array(_WORDS)).fill_null(-1)
            values = np.where(is_number, values, np.array([*_WORDS.values(), np.nan])[places])
        return values

    def numbers_or_text(self, name: str) -> Array:
        """Read a column that may hold either, such as a clock or a mode."""
        if not self._is_text(name):
            return self._plain(name)
        cells = self.columns[name]
        first = cells.drop_null()[:_FIRST_CELLS].to_pylist()
        if all(":" in x for x in first):
            return self.text(name)
        # Long whole numbers stay whole, since float64 would round nanoseconds since 1970.
        if len(first[0]) > 15 and _count(cells, r"^\d+$") == len(cells):
            return _floats(cells.cast(pa.int64()))
        values = self.numbers(name)
        is_numeric = 2 * np.isfinite(values).sum() > len(cells) - cells.null_count
        return values if is_numeric and first[0].strip().lower() not in _WORDS else self.text(name)


@dataclass(frozen=True)
class Table:
    """It names a table's columns, and reads only those that are asked for."""

    layout: str
    names: list[str]  # Without a header, they are the columns' numbers.
    read: Callable[[list[str]], Cells]
    has_header: bool = True
