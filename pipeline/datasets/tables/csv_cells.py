"""Read a CSV file's chosen columns, a block of rows at a time. A bad cell is named by its line."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UnderstudyError
from ..arrays import Header, NamedArrays
from ..columns import check_declared
from ..episodes import Array
from ..precision import precision
from ..timing.dates import parse_dates
from .csv_dialect import ENCODING, WHITESPACE, Dialect

_CELLS_AT_ONCE = 2**21
_ZERO_FRACTION = r"[.,]0+$"
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class _Cells:
    """One column of one block. Its index is the line numbers."""

    def __init__(self, name: str, cells: pd.Series, decimal: str):
        self._name, self._cells, self._decimal = name, cells, decimal

    def _refuse(self, bad: Array, cause: str) -> None:
        if bad.any():
            cell = self._cells.iloc[place := int(bad.argmax())]
            found = "is blank" if pd.isna(cell) else f"is {str(cell)[:40]!r}, which {cause}"
            raise UnderstudyError(f"line {self._cells.index[place]}, column '{self._name}' {found}")

    def ids(self) -> Array:
        self._refuse(self._cells.isna().to_numpy(), "")
        # 0 and 0.0 are one episode.
        return np.asarray(self._cells.str.strip().str.replace(_ZERO_FRACTION, "", regex=True), str)

    def _parse(self) -> Array:
        text = self._cells.astype(str).str.strip().str.lower().str.replace("\u2212", "-")
        # Spreadsheets write -1.5 as (1.5), so only a comma and a space make that a tuple.
        arrays = text.str.fullmatch(r"(?s)\[.*\]|\(.*,(\s.*)?\)").to_numpy(bool)
        if is_array := arrays.any():
            self._refuse(~arrays, "is not a list, as other cells are")
            parts = text.str.replace(r"[][(),]", " ", regex=True).str.split(expand=True)
            sizes = parts.notna().sum(axis=1).to_numpy()
            self._refuse(
                sizes != sizes[0], f"does not have the {sizes[0]} values of the rows above"
            )
        elif self._decimal == ",":
            # pandas may have read some cells as numbers already.
            is_text = self._cells.map(lambda cell: isinstance(cell, str)).to_numpy(bool)
            dotted = text.str.contains(".", regex=False).to_numpy(bool)
            self._refuse(is_text & dotted, "has a point, while other numbers have decimal commas")
            parts = text.str.replace(",", ".").to_frame()
        else:
            parts = text.to_frame()
        numbers = parts.replace(_WORDS).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        return np.asarray(numbers if is_array else numbers[:, 0])

    def stamps(self) -> Array:
        """Whole numbers stay whole, since float64 would round nanoseconds since 1970."""
        if (
            self._cells.dtype.kind in "iuf"
            or pd.to_numeric(self._cells, errors="coerce").notna().any()
        ):
            return (
                self._cells.to_numpy()
                if self._cells.dtype.kind in "iu"
                else self.numbers(np.float64)
            )
        return parse_dates(self._name, self._cells, "line")

    def numbers(self, dtype: type | None, blanks: bool = False) -> Array:
        values = self._cells.to_numpy() if self._cells.dtype.kind in "biuf" else self._parse()
        with np.errstate(over="ignore"):
            cast: Array = values.astype(dtype or precision(values))
        finite: Any = np.isfinite(cast).reshape(len(cast), -1).all(1)
        finite |= blanks and self._cells.isna().to_numpy()
        self._refuse(~finite, f"is not a finite {cast.dtype} number")
        return cast


def _too_many_cells(line: object, dialect: Dialect) -> UnderstudyError:
    return UnderstudyError(
        f"line {line} has more cells than the {len(dialect.names)} columns. Is a column's name "
        "missing, or are there decimal commas in a file that commas separate?"
    )


def read_cells(
    path: Path, dialect: Dialect, kinds: Mapping[str, type | None], blanks: bool = False
) -> NamedArrays:
    """Each column can be read once, which frees it. With `blanks`, a missing number is NaN.

    A kind of None is a number that is as precise as its column needs.
    """
    width, decimal = len(dialect.names), dialect.decimal_mark(list(kinds))
    for line, row in enumerate(dialect.sample, dialect.skipped_lines + 1):
        if any(cell.strip() for cell in row[width:]):
            raise _too_many_cells(line, dialect)
    places = {name: dialect.names.index(name) for name in kinds}
    # The spare columns take the empty cells that spreadsheets leave at the end of a row.
    spare = max((len(row) for row in dialect.sample), default=0) + 1
    pieces: dict[str, list[Array]] = {name: [] for name in kinds}
    rows = 0
    try:
        with pd.read_csv(
            path,
            sep=r"\s+" if dialect.separator == WHITESPACE else dialect.separator,
            names=range(max(width + 1, spare)),
            skiprows=dialect.skipped_lines,
            dtype={places[name]: str for name, kind in kinds.items() if kind is str},
            decimal=decimal,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=max(1, _CELLS_AT_ONCE // width),
            **ENCODING,
        ) as blocks:
            for block in blocks:
                block.index += dialect.skipped_lines + 1
                if (block := block.dropna(how="all")).empty:
                    continue
                if (extra := block.iloc[:, width:].notna().any(axis=1)).any():
                    raise _too_many_cells(extra.idxmax(), dialect)
                check_declared(
                    "the table", (rows := rows + len(block), len(kinds)), np.dtype(float)
                )
                for name, kind in kinds.items():
                    cells = _Cells(name, block[places[name]], decimal)
                    special = kind and {str: cells.ids, np.datetime64: cells.stamps}.get(kind)
                    pieces[name].append(special() if special else cells.numbers(kind, blanks))
    except pd.errors.ParserError as error:
        if line_found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(line_found[1], dialect) from None
        raise
    if not rows:
        raise UnderstudyError("it has a header, but no rows")
    headers: dict[str, Header] = {
        name: ((rows, *parts[0].shape[1:]), parts[0].dtype) for name, parts in pieces.items()
    }
    return NamedArrays(list(kinds), lambda x: np.concatenate(pieces.pop(x)), headers.__getitem__)
