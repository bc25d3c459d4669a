"""Find a CSV file's header, separator and decimal mark, from its first lines."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ...core.errors import UnderstudyError
from ..columns import MAX_WIDTH, NO_KNOWN_LAYOUT
from ..config import ColumnsConfig
from .names import select

ENCODING = {"encoding": "utf-8-sig", "encoding_errors": "replace"}
WHITESPACE = " "
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_SAMPLE_CHARACTERS, _SAMPLE_ROWS, _MAX_TITLE_LINES = 2**21, 2000, 100
_NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|true|false|nan", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+\u2212]?\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")
_UNIT = re.compile(
    r"[\[(].*[\])]|[-1%]|(([mkuµn]?(s|m|N|V|A|W|Pa|g|l|L|Hz|bar|Nm)|sec|min|h|rad|deg|rpm|K|C|"
    r"(°|deg)[CF]?)(\^?[23²³])?[/*· ]?)+"
)


class NoTableError(UnderstudyError):
    """The text has neither a header nor rows of numbers."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]  # without a header, the columns' numbers
    skipped_lines: int  # before the first row of data
    has_header: bool
    sample: list[list[str]]

    def decimal_mark(self, used: list[str]) -> str:
        places = [self.names.index(name) for name in used]
        cells = [row[i].strip() for row in self.sample for i in places if i < len(row)]
        commas = [cell for cell in cells if _DECIMAL_COMMA.fullmatch(cell)]
        if not all(map(_THOUSANDS.fullmatch, commas)):
            return ","
        if commas and not any("." in cell for cell in cells):
            raise UnderstudyError(
                f"the comma in {commas[0]} may mark decimals or thousands: "
                "save it with decimal points and no thousands separators"
            )
        return "."


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    if separator == WHITESPACE:
        lines = [" ".join(line.split()) for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _names(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    return [cell.strip() or f"Unnamed: {place}" for place, cell in enumerate(cells)]


def _is_data(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) or cell.startswith("[") for cell in filled)
    return 2 * numbers >= len(filled) > 0


def _sample(path: Path) -> list[str]:
    with path.open(encoding=ENCODING["encoding"], errors=ENCODING["encoding_errors"]) as file:
        text = file.read(_SAMPLE_CHARACTERS)
    lines = text.split("\n")
    return lines[:-1] if len(text) == _SAMPLE_CHARACTERS else lines


def _separator(line: str) -> str:
    """A comma gives way to the others, since it may be a decimal mark."""
    outside = re.sub(r'"[^"]*("|$)|\[[^\]]*\]', "x", line).strip(" ")
    if all(map(_NUMBER.fullmatch, outside.split(" "))) and " " in outside:
        return WHITESPACE
    return next((mark for mark in _SEPARATORS if mark in outside), ";")


class _Line(NamedTuple):
    number: int
    separator: str
    names: list[str]


def _first_lines(lines: list[str]) -> Iterator[_Line]:
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        # numpy.savetxt puts a # before its header.
        separator = _separator(line := line.lstrip("# "))
        if names := _names(next(_rows([line], separator), [])):
            if len(names) > MAX_WIDTH:
                raise UnderstudyError(f"it has {len(names):,} columns; the limit is {MAX_WIDTH:,}")
            yield _Line(number, separator, names)
        if '"[' in line:
            return  # An array in a cell may go on over several lines.


def _with_units(lines: list[_Line]) -> Iterator[_Line]:
    """A row of units below a row of names joins it, as `angle [rad]`."""
    for line, below in zip(lines, [*lines[1:], None], strict=True):
        units = [] if not below or below.number != line.number + 1 else below.names
        units = ["" if x.startswith("Unnamed: ") else x for x in units]
        known = sum(bool(_UNIT.fullmatch(x)) for x in units if len(x) < 20)
        if below and 1 < len(line.names) <= 2 * known + 1 and len(units) <= len(line.names):
            names = [
                f"{name} [{unit}]" if (unit := (cell or "").strip("[]() -")) else name
                for name, cell in zip_longest(line.names, units)
            ]
            yield _Line(below.number, line.separator, names)
            return
        yield line


def find_dialect(path: Path, columns: ColumnsConfig) -> Dialect:
    """The header is the widest line of names above the data, preferring one with observations."""
    lines = _sample(path)
    first_lines = list(_first_lines(lines))
    rows = [x for x in first_lines if _is_data(x.names) and not lines[x.number].startswith("#")]
    # Narrower rows of numbers above it, such as a date or a run's settings, belong to the title.
    widest = max((len(x.names) for x in first_lines if x not in rows), default=0)
    full = [row for row in rows if len(row.names) >= min(widest, len(rows[-1].names))]
    first_row = next((row for row in full if 2 * len(row.names) > len(rows[-1].names)), None)
    above = first_lines[: first_lines.index(first_row) if first_row else None]
    titles = [line for line in above if line not in rows]
    titles = list(_with_units(titles)) if titles else []

    def has_observations(line: _Line) -> bool:
        try:
            return "observations" in select(line.names, columns, is_table=True).parts
        except UnderstudyError:
            return True  # It is the header, and what is wrong with it will be said.

    wide = [x for x in titles if not first_row or 2 * len(x.names) >= len(first_row.names)]
    header = max(wide, key=lambda x: (has_observations(x), len(x.names)), default=None)
    if header and (first_row or has_observations(header)):
        start = header.number + 1
        sample = list(_rows(lines[start : start + _SAMPLE_ROWS], header.separator))
        return Dialect(header.separator, header.names, start, True, sample)
    if not first_row:
        raise NoTableError(f"{NO_KNOWN_LAYOUT}: it begins with {lines[0][:40]!r}")
    start, width = first_row.number, len(first_row.names)
    sample = list(_rows(lines[start : start + _SAMPLE_ROWS], first_row.separator))
    return Dialect(
        first_row.separator, [str(place) for place in range(width)], start, False, sample
    )
