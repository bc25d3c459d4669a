"""A table's columns as numbers, text or time stamps, whatever kind of file it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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
_FIRST_CELLS = 8


def _grouped(mark: str) -> str:
    """Return the pattern of whole numbers that have this mark between their thousands."""
    return rf"[-+]?(0|[1-9]\d{{0,2}}([{mark}]\d{{3}})*)"


def _matching(cells: Any, pattern: str) -> Array:
    return np.asarray(compute.match_substring_regex(cells, pattern).fill_null(False))


def _floats(cells: Any) -> Array:
    # DLPack is used because Arrow's own conversion imports pandas, which is slow.
    if cells.null_count or not len(cells):
        return np.array(cells, float)
    return np.concatenate([np.from_dlpack(x) for x in cells.chunks if len(x)])


def _has_point(cells: Any) -> bool:
    return bool(compute.any(compute.match_substring(cells, ".")).as_py())


def _clear_mark(cells: Any) -> str | None:
    """Return the commonest decimal mark among the cells that can be read in only one way."""
    counts = {
        mark: (
            _matching(cells, rf"^[-+]?[\d{other}' ]*[{mark}]\d+([eE][-+]?\d+)?$")
            & ~_matching(cells, f"^{_grouped(mark)}$")
            | _matching(cells, rf"^[-+]?\d+([{other}]\d{{3}}){{2,}}$")
        ).sum()
        for mark, other in _OTHER.items()
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def to_numpy(name: str, column: Any) -> Array:
    """Cells that hold lists become further dimensions, and a missing number becomes NaN."""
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
    warnings: list[str] = field(default_factory=list)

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
        if mark := self.decimal or _clear_mark(cells):
            return mark
        if not (seen := [x for x in _OTHER if _matching(cells, rf"\d[{x}]\d{{3}}$").any()]):
            return "."
        mark, has_hundreds = seen[0], _matching(cells, r"^-?\d{3}$").any()
        # Whatever writes 988 without decimals does not write 1.1 as 1.100.
        if has_hundreds and _matching(cells, rf"[{mark}]\d\d0$").any():
            return _OTHER[mark]
        if shown := _clear_mark(
            pa.array([x.strip() for row in self.sample for x in row], "string")
        ):
            return shown
        if mark == "." and not (self.has_semicolons or has_hundreds):
            return mark
        example = cells[int(_matching(cells, f"[{mark}]").argmax())]
        raise UnderstudyError(
            f"in '{name}', the mark in {example} may stand for decimals or for thousands. "
            "Give the file's decimal mark in data.columns.decimal"
        )

    def _lists(self, name: str, cells: Any) -> Array:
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
        try:
            values = _floats(cells.cast(pa.float64()))
            # A point can separate thousands only if three digits follow it in every cell.
            first = [x for x in cells[:_FIRST_CELLS].to_pylist() if x and "." in x]
            is_clear = any(x[-4:-3] != "." or x.lstrip("-")[0] == "0" for x in first)
            if self.decimal != "," and (is_clear or not _has_point(cells)):
                return values
        except pa.ArrowInvalid:
            pass
        cells = compute.replace_substring(compute.utf8_trim_whitespace(cells), "\u2212", "-")
        if 2 * _matching(cells[:1000], _LIST).sum() > len(cells[:1000].drop_null()):
            return self._lists(name, cells)
        # Spreadsheets and ledgers write -1.5 as (1.5) or as 1.5-.
        cells = compute.replace_substring_regex(cells, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
        cells = compute.utf8_rtrim(cells, "% ")
        mark = self._mark(name, cells)
        between = f"{_OTHER[mark]}' \u00a0\u202f"
        is_grouped = _matching(cells, rf"^{_grouped(between)}([{mark}]\d*)?$")
        plain = compute.if_else(
            is_grouped, compute.replace_substring_regex(cells, f"[{between}]", ""), cells
        )
        is_number = is_grouped | ~_matching(cells, f"[{_OTHER[mark]}]")
        plain = compute.replace_substring(plain, ",", ".")
        is_number &= _matching(plain, _NUMBER)
        values = _floats(compute.if_else(is_number, plain, None).cast(pa.float64()))
        if np.isin(values[is_number], (0, 1)).all():  # Among other numbers, `No` is no zero.
            places = compute.index_in(compute.utf8_lower(cells), pa.array(_WORDS)).fill_null(-1)
            values = np.where(is_number, values, np.array([*_WORDS.values(), np.nan])[places])
        return values

    def numbers_or_text(self, name: str) -> Array:
        """Whole numbers stay whole, since float64 would round nanoseconds since 1970."""
        if not self._is_text(name):
            return self._plain(name)
        cells = self.columns[name]
        if not (first := cells.drop_null()[:_FIRST_CELLS].to_pylist()) or all(
            ":" in x for x in first
        ):
            return self.text(name)
        if (
            not cells.null_count
            and len(first[0]) > 15
            and compute.all(compute.utf8_is_digit(cells)).as_py()
        ):
            return _floats(cells.cast(pa.int64()))
        values = self.numbers(name)
        is_numeric = 2 * np.isfinite(values).sum() > len(cells) - cells.null_count
        return values if is_numeric and first[0].strip().lower() not in _WORDS else self.text(name)


@dataclass(frozen=True)
class Table:
    layout: str
    names: list[str]  # Without a header, they are the columns' numbers.
    read: Callable[[list[str]], Cells]
    has_header: bool = True
