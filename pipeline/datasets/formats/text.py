"""CSV files and their like. Arrow parses them, once the separator and the header are found."""

import codecs
import csv
import io
import re
from functools import partial
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from ...core.config import as_list
from ...core.errors import UnderstudyError
from ...core.names import is_called
from ..assembly.cells import CLEAR_DECIMALS, Cells, Table
from ..assembly.columns import MAX_WIDTH, check_declared
from ..assembly.names import field_of, find_clock, with_unit
from ..config import ColumnsConfig
from ..errors import NO_KNOWN_LAYOUT, NoDataError

_SEPARATORS = "\t;|, "  # A comma gives way to those before it, since it may be a decimal mark.
_HEAD_BYTES, _HEAD_LINES, _LAST_LINES, _FIRST_ROWS = 2**21, 120, 12, 3
_ENCLOSED = re.compile(r'"[^"]*("|$)|\[[^\]\n]*\]')
_VALUE = re.compile(
    r"(?i)[-+\u2212]?[.,]?\d[\d.,]*(e[-+]?\d+)?|true|false|nan|\[[-\d\s[].*|.*\d[-/.:]\d+[-/.:]\d.*",
    re.DOTALL,
)
_UNIT = re.compile(
    r"[\[(].*[\])]|[-1%]|(([mkcuµn]?(s|m|N|V|A|W|Pa|g|l|L|Hz|bar|Nm)|sec|min|hr?|rad|deg|rpm|K|C|"
    r"(°|deg)[CF]?)(\^?[23²³])?[/*· ]?)+"
)


def _as_utf8(data: bytes) -> bytes:
    if data.isascii():
        return data
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig").encode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace").encode()


def _head(data: bytes) -> list[str]:
    lines = islice(io.BytesIO(data[:_HEAD_BYTES]), _HEAD_LINES)
    return [x.decode(errors="replace") for x in lines] or [""]


def _separator(head: list[str]) -> str:
    """Find the separator in the last of these lines, since the first may be a title."""
    text = "".join(head)
    text = _ENCLOSED.sub("0", text) if '"' in text or "[" in text else text
    lines = [x.strip(" ") for x in text.split("\n") if x.strip()][-_LAST_LINES:] or [""]
    is_spaced = " " in lines[-1] and all(map(_VALUE.fullmatch, lines[-1].split()))
    if is_spaced and not re.search(r"[\t;|]|, |,.*,.*:|:.*,", lines[-1]):
        return " "
    return next((x for x in _SEPARATORS if 2 * sum(x in line for line in lines) > len(lines)), ";")


def _trimmed(cells: list[str]) -> list[str]:
    cells = [" ".join(cell.split()) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _merit(record: list[str], is_below_names: bool, columns: ColumnsConfig) -> tuple[float, ...]:
    """Rank a line as the header: by the names that were asked for, then by how many it has."""
    cells = list(filter(None, _trimmed(record)))
    words = [x for x in cells if not _VALUE.fullmatch(x)]
    wanted = [x for x in as_list(columns.observations or []) if isinstance(x, str) and "*" not in x]
    units = is_below_names * sum(bool(_UNIT.fullmatch(x[:20])) for x in words)
    return (
        # A historian's row has such a name too, beside its time.
        words == cells and any(is_called(word, x) for word in words for x in wanted),
        len(words) - units / 2,
        bool(find_clock(words) or any(map(field_of, words))),
    )


def _header(
    records: list[list[str]], width: int, columns: ColumnsConfig
) -> tuple[int | None, int | None]:
    """Find the header and the first row among the lines. Narrow lines belong to a title."""
    titles: list[int] = []
    rows: list[int] = []
    for place, record in enumerate(records):
        cells = list(filter(None, _trimmed(record)))
        words = [x for x in cells if not _VALUE.fullmatch(x)]
        if 2 * len(record) <= width or not cells:
            continue
        if len(words) == len(cells) or (not rows and 2 * len(words) > len(cells) + 1):
            titles.append(place)
        elif len(record) >= width:
            rows.append(place)
        if len(rows) == _FIRST_ROWS:
            break
    filled = len(_trimmed(records[rows[-1]])) if rows else 0
    wide = [x for x in titles if 2 * len(_trimmed(records[x])) > filled]
    if len(wide) > 1:
        wide = [max(wide, key=lambda x: _merit(records[x], x - 1 in titles, columns))]
    return next(iter(wide), None), next(iter(rows), None)


def _names(header: list[str], below: list[str]) -> tuple[list[str], bool]:
    """Return the names, and whether a row of units below has joined them, as in `angle [rad]`."""
    names = [x or f"Unnamed: {place}" for place, x in enumerate(_trimmed(header))]
    names[0] = names[0].lstrip("# ") or "#"  # numpy.savetxt puts a # before its header.
    units = _trimmed(below)
    known = sum(bool(_UNIT.fullmatch(x)) for x in units if len(x) < 20)
    has_numbers = any(_VALUE.fullmatch(x) and x != "1" for x in units)
    if has_numbers or set(units) <= {"1", "-", ""} or not len(units) <= len(names) <= 2 * known + 1:
        return names, False
    units = [x[1:-1] if x[:1] in "[(" else x for x in units]
    return [with_unit(name, unit) for name, unit in zip_longest(names, units)], True


def _parse(
    body: pa.Buffer, separator: str, width: int, named: int, kinds: dict[int, pa.DataType]
) -> tuple[pa.Table, list[int]]:
    """Return the table, and the numbers of the rows that have more cells than there are names."""
    ragged: list[tuple[int, str]] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged.append((row.number - 1, row.text))
        return "skip"

    keys = [str(x) for x in sorted({0, *kinds, *range(named, width)})]
    table = arrow_csv.read_csv(
        body,
        arrow_csv.ReadOptions(
            use_threads=False,
            block_size=min(len(body) + 1, 2**22),
            column_names=[str(x) for x in range(width)],
        ),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types={x: kinds.get(int(x), pa.string()) for x in keys},
            include_columns=keys,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    overfull: list[int] = []
    if ragged:  # Arrow can only skip such rows, so they are put back in their places.
        numbers, texts = zip(*ragged, strict=True)
        rows = [_trimmed(next(csv.reader([x], delimiter=separator), [])) for x in texts]
        overfull = [number for number, row in zip(numbers, rows, strict=True) if len(row) > named]
        late = {k: ["".join(x[int(k) : int(k) + 1]) or None for x in rows] for k in keys}
        order = np.append(np.delete(np.arange(len(table) + len(rows)), numbers), numbers).argsort()
        table = pa.concat_tables([table, pa.table(late).cast(table.schema)]).take(order)
    for key in map(str, range(named, width)):
        if table[key].null_count < len(table):
            overfull += list(np.flatnonzero(~Cells({key: table[key]}).blanks(key)))
    return table, sorted(set(overfull))


def text_table(data: bytes, columns: ColumnsConfig, layout: str = "csv") -> Table:
    data = _as_utf8(data)
    data = data.replace(b"\r", b"\n") if b"\n" not in data[:_HEAD_BYTES] else data
    if (separator := _separator(head := _head(data))) == " ":
        data = re.sub(rb"(?m)^[ #]+| +\r?$", b"", data)
        # A unit in brackets belongs to the name before it, and a time of day to its date.
        data = re.sub(rb" +(?![ \[(]|\d\d?:\d\d)", b"\t", data)
        separator, head = "\t", _head(data)
    records = list(csv.reader(head, delimiter=separator, skipinitialspace=True))
    widths = [len(x) for x in records if x][-_LAST_LINES:] or [0]
    if (width := max(widths, key=lambda x: (widths.count(x), x))) > MAX_WIDTH:
        raise UnderstudyError(f"it has {width:,} columns; the limit is {MAX_WIDTH:,}")
    header, first_row = _header(records, width, columns)
    if header is not None:
        names, has_units = _names(records[header], [*records, []][header + 1])
        start = header + 1 + has_units
    elif first_row is not None:
        names, start = [str(x) for x in range(len(_trimmed(records[first_row])))], first_row
    else:
        raise NoDataError(f"{NO_KNOWN_LAYOUT}: it begins with {head[0].strip()[:40]!r}")
    # A name in quotes may have line breaks.
    skipped = start + sum(cell.count("\n") for record in records[:start] for cell in record)
    body = pa.py_buffer(data)[min(len("".join(head[:skipped]).encode()), len(data)) :]

    def read(wanted: list[str]) -> Cells:
        if not any(map(_trimmed, records[start:])):
            raise NoDataError("it has a header, but no rows")
        places = {name: names.index(name) for name in wanted}
        parse = partial(_parse, body, separator, max(width, len(names)), len(names))
        kinds = dict.fromkeys(places.values(), pa.string())
        first = records[start : start + _FIRST_ROWS] if columns.decimal != "," else []
        plain = {n for row in first for n, x in enumerate(row) if CLEAR_DECIMALS["."].match(x)}
        try:  # Parsing as numbers is tried first, since text takes longer and more memory.
            table, overfull = parse(kinds | dict.fromkeys(plain & kinds.keys(), pa.float64()))
        except pa.ArrowInvalid:
            table, overfull = parse(kinds)
        check_declared("the table", (len(table), len(places)))
        lines = np.arange(len(table)) + skipped + 1
        if 10 * len(overfull) > len(table):
            raise UnderstudyError(
                f"line {lines[overfull[0]]} has more cells than the {len(names)} columns. Is a "
                "column's name missing, or are there decimal commas in a file that commas separate?"
            )
        found = {name: table[str(place)] for name, place in places.items()}
        if overfull:
            is_overfull = np.isin(np.arange(len(table)), overfull)
            found = {k: compute.if_else(is_overfull, None, x) for k, x in found.items()}
        if all(x.null_count for x in table.columns):
            is_row = np.any([np.asarray(x.is_valid()) for x in table.columns], axis=0)
            found, lines = {k: x.filter(is_row) for k, x in found.items()}, lines[is_row]
        return Cells(found, lines, records[start:], columns.decimal, separator == ";")

    return Table(layout, names, read, header is not None)
