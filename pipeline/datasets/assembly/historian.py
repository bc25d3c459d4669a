"""Tables as signals with their own clocks: a historian's tags, and a file for each signal."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ...core.names import canonical, split_unit
from ..config import ColumnsConfig
from ..episodes import Array
from ..errors import listing
from ..timing.clock import Origin, read_clock
from ..timing.signals import Signal
from .cells import Cells, Table
from .columns import Column
from .names import Selection, find_clock, select, with_unit
from .recording import Recording

_TAGGED = {
    "tag": "tag tagname tag_name tag_id point point_name item item_id signal signal_name variable "
    "channel parameter sensor sensor_id metric field name key",
    "value": "value val values reading",
    "quality": "quality opc_quality status status_code qual is_good good",
    "unit": "unit units eng_units engineering_units uom",
}
_OPC_GOOD = 192, 220  # In OPC, the codes in this range mean good.


def is_sparse(blanks: Array) -> bool:
    """Tell a signal that is logged in only some rows from one that lost some of its cells."""
    filled = np.flatnonzero(~blanks)
    return bool(len(filled)) and bool((np.diff(filled, append=len(blanks)) > 1).mean() > 0.45)


def clock_columns(names: list[str], selection: Selection) -> list[str]:
    """List the clock's column, after that of its date if the two are apart."""
    clocks = selection.names("time")
    dates = [
        x for x in names if canonical(split_unit(x)[0]) in ("date", "datum") and x not in clocks
    ]
    return [*dates[:1], *clocks] if clocks else []


def table_stamps(cells: Cells, names: list[str]) -> Column:
    """Read the `clock_columns`, and put each time of day after its date."""
    stamps = cells.numbers_or_text(names[-1])
    if len(names) > 1 and re.match(r"\d\d?:\d\d", str(stamps[len(stamps) // 2])):
        days = np.strings.replace(cells.text(names[0]).astype(str), " 00:00:00", "")
        stamps = days + " " + stamps.astype(str)
    return Column(names[-1], stamps)


def _clock_selection(names: list[str], columns: ColumnsConfig) -> Selection:
    own = {key: getattr(columns, key) for key in ("time", "time_unit", "day_first")}
    return select(names, ColumnsConfig(**own), is_table=True)


def _tagged_columns(names: list[str]) -> dict[str, str]:
    plain = {canonical(split_unit(x)[0]): x for x in names}
    found = {
        role: [plain[x] for x in known.split() if x in plain] for role, known in _TAGGED.items()
    }
    return {role: x[0] for role, x in found.items() if x}


def is_tagged(names: list[str], columns: ColumnsConfig) -> bool:
    """Tell whether each row is one value of one tag."""
    found = _tagged_columns(names)
    if not {"tag", "value"} <= set(found) or not (find_clock(names) or columns.time):
        return False
    return "observations" not in select(names, columns, is_table=True).parts


def _is_good(name: str, quality: Array, warnings: list[str]) -> Array:
    if quality.dtype.kind in "OU":
        words, places = np.unique(quality.astype(str), return_inverse=True)
        is_good = [bool(re.match(r"(?i)(good|ok|true|valid|normal|$)", x)) for x in words]
        if any(is_good):
            return np.array(is_good)[places]
    elif quality.dtype.kind == "b":
        return quality
    elif (is_opc := (_OPC_GOOD[0] <= quality) & (quality < _OPC_GOOD[1])).any():
        return np.asarray(is_opc)
    # Makers use 0, 1 or 100 for good, so the commonest code is taken for it.
    codes, counts = np.unique(quality, return_counts=True)
    if counts.max() < 0.6 * len(quality):
        raise UnderstudyError(f"'{name}' holds {listing(codes)}, of which none clearly means good")
    warnings.append(f"in '{name}', {codes[counts.argmax()]} is taken to mean good")
    return np.asarray(quality == codes[counts.argmax()])


def tagged_recording(table: Table, columns: ColumnsConfig) -> Recording:
    """Split a table by its tags. After a value of bad quality, a tag has none until the next."""
    found, selection = _tagged_columns(table.names), _clock_selection(table.names, columns)
    clocks = clock_columns(table.names, selection)
    cells = table.read([*clocks, *found.values()])
    clock = read_clock(table_stamps(cells, clocks), selection, may_lack=True)
    tags = cells.text(found["tag"])
    is_good = np.ones(len(tags), bool)
    if name := found.get("quality"):
        is_good = _is_good(name, cells.numbers_or_text(name), selection.warnings)
    units = cells.text(found["unit"]) if "unit" in found else np.full(len(tags), "")
    first_units = dict(zip(tags[::-1], units[::-1], strict=True))

    def read(tag: str, name: str) -> Signal:
        rows = np.flatnonzero(tags == tag)
        if len(own := set(units[rows[is_good[rows]]]) - {"", None}) > 1:
            raise UnderstudyError(f"'{tag}' has several units: {listing(sorted(own))}")
        # Each tag is read apart, since some hold numbers and others words.
        part = replace(cells, columns={name: cells.columns[found["value"]].take(rows)})
        values = part.numbers(name)
        if np.isnan(values).all():
            return Signal(name, clock.seconds[rows], part.text(name))
        return Signal(name, clock.seconds[rows], np.where(is_good[rows], values, np.nan))

    names = {with_unit(str(x), first_units[x]): x for x in dict.fromkeys(tags) if x}
    signals = {name: partial(read, tag, name) for name, tag in names.items()}
    return Recording(table.layout, signals, lambda: clock.origin, selection.warnings)


def _short_names(stems: list[str]) -> dict[str, str]:
    """Shorten ulog2csv's LOG_TOPIC_INSTANCE to the topic. A second sensor keeps its number."""
    words = [x.split("_") for x in stems]
    if not all(len(x) > 2 and x[-1].isdigit() for x in words):
        return {x: x for x in stems}
    shared = len(list(takewhile(lambda x: len(set(x)) == 1, zip(*words, strict=False))))
    start = max(0, min(shared, min(map(len, words)) - 2) - (words[0][shared - 1] == "vehicle"))
    return {"_".join(x): "_".join(x[start : -1 if x[-1] == "0" else None]) for x in words}


def separate_recording(tables: Mapping[str, Table], columns: ColumnsConfig) -> Recording:
    """Join tables that each hold a signal or a topic. A signal is named `file/column`."""
    warnings: list[str] = []
    origins: list[Origin] = []
    is_px4 = any("timestamp_sample" in x.names for x in tables.values())

    @cache
    def timed(stem: str) -> tuple[Cells, Array]:
        table = tables[stem]
        selection = _clock_selection(table.names, columns)
        selection = replace(selection, time_unit=columns.time_unit or ("us" if is_px4 else None))
        with blaming(stem):
            cells = table.read(list(dict.fromkeys(table.names)))
            stamps = table_stamps(cells, clock_columns(table.names, selection))
            clock = read_clock(stamps, selection, may_lack=True)
            origins.append(clock.origin)
            warnings.extend(x for x in selection.warnings if x not in warnings)
            return cells, clock.seconds + clock.origin.since(origins[0])

    def read(stem: str, column: str, name: str, quality: str | None) -> Signal:
        cells, seconds = timed(stem)
        values, blanks = cells.numbers(column), cells.blanks(column)
        if np.isnan(values).all():
            values = cells.text(column)
        elif quality:
            is_good = _is_good(quality, cells.numbers_or_text(quality), warnings)
            values = np.where(is_good, values, np.nan)
        rows = ~blanks if is_sparse(blanks) else slice(None)
        return Signal(name, seconds[rows], values[rows])

    signals = {}
    for stem, short in _short_names(list(tables)).items():
        names = tables[stem].names
        if clocks := clock_columns(names, _clock_selection(names, columns)):
            own = [x for x in names if x not in clocks and not x.startswith("Unnamed: ")]
            about = _tagged_columns(own)
            if "value" in about and len(about) == len(own):  # The file is one tag of a historian.
                own = [about["value"]]
            for column in own:
                bare, unit = split_unit(column)
                is_whole = len(own) == 1 and canonical(bare) in ("value", "data", canonical(short))
                name = with_unit(short, unit) if is_whole else f"{short}/{column}"
                quality = about.get("quality") if is_whole else None
                signals[name] = partial(read, stem, column, name, quality)
    layout = next(iter(tables.values())).layout
    return Recording(layout, signals, lambda: origins[0], warnings)
