"""Tables: with a row for each step, with signals at several rates, or with a row for each value."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...core.errors import UnderstudyError
from ...core.names import canonical
from ..config import DataConfig
from ..episodes import Array, Episodes, Found
from ..errors import ALL_NAMES, NoDataError, listing
from ..outliers import error_codes
from ..timing.clock import Clock, optional_clock
from ..timing.signals import Signal, check_enough_is_left, from_signals
from .cells import Cells, Table
from .columns import Column
from .historian import clock_columns, is_sparse, is_tagged, table_stamps, tagged_recording
from .names import FLAGS, VECTORS, Selection, select
from .recording import read_recording
from .row_order import RowOrder
from .rows import read_rows

_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|index|level_0|row|id|#", re.IGNORECASE)
_SIGNALS = ("observations", "actions")
_DISORDER = 0.01  # Rows may be out of order by this share of the time that a table spans.
_BAD = ""  # Bad rows are marked under this name, which no column has.
_LARGEST = float(np.finfo(np.float32).max)


def _quality_columns(names: list[str], used: list[str]) -> dict[str, str]:
    """Find each column's quality, since a historian may put `level quality` beside `level`."""
    plain = {canonical(x): x for x in names if canonical(x).endswith(("_quality", "_status"))}
    pairs = ((x, f"{canonical(x)}_{word}") for x in used for word in ("quality", "status"))
    return {name: plain[quality] for name, quality in pairs if quality in plain}


def _select(table: Table, config: DataConfig) -> Selection:
    names = table.names
    if not table.has_header and config.columns.observations is None:
        raise NoDataError(
            f"it has {len(names)} columns and no header. Give their numbers in "
            "data.columns, or keep one file per field: observations.csv, actions.csv and so on"
        )
    selection = select(names, config.columns, is_table=True)
    selection.require_observations(names)
    used = Counter(selection.names())
    if twice := [name for name, count in Counter(names).items() if name in used and count > 1]:
        raise UnderstudyError(f"several columns are named {listing(twice)}")
    if twice := [name for name, count in used.items() if count > 1]:
        raise UnderstudyError(f"data.columns gives {listing(twice)} to two fields")
    used.update([*selection.marks.values(), *clock_columns(names, selection)])
    if unused := [name for name in names if name not in used and not _INDEX.fullmatch(name)]:
        selection.warnings.append(f"these columns are not used: {listing(unused, ALL_NAMES)}")
    return selection


def _values(cells: Cells, selection: Selection, qualities: dict[str, str]) -> dict[str, Array]:
    """Return each field's columns, with NaN in every cell that holds no measurement."""
    found = {}
    for role in selection.parts:
        for name in selection.names(role):
            found[name] = values = cells.text(name) if role == "episode" else cells.numbers(name)
            if role not in VECTORS or values.dtype.kind not in "iuf" or values.ndim > 2:
                continue
            matrix = values.reshape(len(values), -1)
            bad = np.abs(matrix) > _LARGEST
            for place, own in enumerate(matrix.T):
                bad[:, place] |= error_codes(own, role == "actions")
            if name in qualities:
                quality = np.strings.lower(cells.text(qualities[name]).astype(str))
                bad[np.strings.startswith(quality, "bad")] = True
            if bad.any():
                found[name] = np.where(bad.reshape(values.shape), np.nan, values)
    return found


def _is_bad(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values == "" if values.dtype.kind in "OU" else np.zeros(len(values), bool)
    return np.asarray(~np.isfinite(values).reshape(len(values), -1).all(1))


def _several_rates(
    cells: Cells,
    values: dict[str, Array],
    selection: Selection,
    clock: Clock,
    config: DataConfig,
    layout: str,
) -> dict[str, Episodes]:
    """Return the runs of a table in which a slower signal is blank between its samples."""
    rows = np.flatnonzero(np.isfinite(clock.seconds))
    ids = [Column(x, values[x][rows]) for x in selection.names("episode")]
    order = RowOrder.of(ids, None, len(rows), Column(clock.name, clock.seconds[rows]))
    rows = rows if order.rows is None else rows[order.rows]
    # Rows of different signals may be a little out of order.
    times = clock.seconds[rows]
    ends = np.diff(times, append=-np.inf) < -_DISORDER * np.ptp(times)
    ends |= False if order.boundaries is None else order.boundaries
    if unused := [role for role in selection.parts if role not in (*_SIGNALS, "episode")]:
        selection.warnings.append(f"its {listing(unused)} are not used, since it has several rates")
    blanks = {name: cells.blanks(name) for name in (*values, *selection.marks.values())}

    def signal(key: str, name: str, run: Array) -> Signal:
        run = run[~blanks[name][run]] if is_sparse(blanks[name]) else run
        own = values[name] if name in values else cells.numbers_or_text(name)
        return Signal(key or name, clock.seconds[run], own[run])

    runs = {}
    for number, (start, stop) in enumerate(pairwise([0, *np.flatnonzero(ends) + 1]), 1):
        states, commands = (
            [signal(*x, rows[start:stop]) for x in selection.parts.get(role, {}).items()]
            for role in _SIGNALS
        )
        marks = {k: signal(k, x, rows[start:stop]) for k, x in selection.marks.items()}
        runs[f"run {number}"] = from_signals(layout, states, commands, marks, config, clock.origin)
    runs["run 1"].warnings.extend([*selection.warnings, *order.warnings])
    return runs


def _row_for_each_step(
    cells: Cells, values: dict[str, Array], selection: Selection, clock: Clock | None, layout: str
) -> Episodes:
    """Read a table with a row for each step. Rows with a bad cell are cut out, and counted."""
    bad = {name: _is_bad(x) for name, x in values.items()}
    for name in selection.names("step"):
        # It may be a recipe's step, in words or with blanks.
        if not selection.is_step_named and bad[name].mean() > (0 if clock else 0.5):
            del selection.parts["step"], bad[name], values[name]
    keys = selection.names("episode") if clock else selection.names("episode", "step")
    if clock:
        bad[clock.name] = ~np.isfinite(clock.seconds)
        keys.append(clock.name)
    is_bad = np.any(list(bad.values()), axis=0)
    values |= {x: cells.numbers_or_text(x) for x in selection.marks.values() if x not in values}
    if not is_bad.any():
        return read_rows(values, selection, layout, clock)
    worst = max(bad, key=lambda name: bad[name].sum())
    cause = cells.describe(worst, int(bad[worst].argmax()))
    transitions = int((~is_bad[1:] & ~is_bad[:-1]).sum())
    check_enough_is_left(transitions + (not is_bad.all()), len(is_bad), cause)
    selection.warnings.append(
        f"{is_bad.sum():,} of {len(is_bad):,} rows are left out, since a cell is blank, "
        f"holds no number or holds an error code: {cause}"
    )
    # A row without a time or an id is dropped now. Other bad rows get stand-ins for their cells
    # until all rows are in order, and then cut their episodes.
    has_place = ~np.any([bad[x] for x in keys] or [np.zeros_like(is_bad)], axis=0)
    for name in bad.keys() & values.keys():
        values[name] = values[name][np.where(bad[name], bad[name].argmin(), np.arange(len(is_bad)))]
    for name in selection.names(*FLAGS):
        values[name][bad[name]] = 0
    values = {name: x[has_place] for name, x in (values | {_BAD: is_bad}).items()}
    clock = clock and clock._replace(seconds=clock.seconds[has_place])
    selection.marks[_BAD] = _BAD
    episodes = read_rows(values, selection, layout, clock)
    return episodes.without(episodes.marks.pop(_BAD))


def read_table(table: Table, config: DataConfig) -> Found:
    if is_tagged(table.names, config.columns):
        return read_recording(tagged_recording(table, config.columns), config)
    selection = _select(table, config)
    qualities = _quality_columns(table.names, selection.names())
    clocks = clock_columns(table.names, selection)
    wanted = [*selection.names(), *selection.marks.values(), *qualities.values(), *clocks]
    cells, clock = table.read(list(dict.fromkeys(wanted))), None
    if selection.parts.pop("time", None):
        clock = optional_clock(table_stamps(cells, clocks), selection, may_lack=True)
    values = _values(cells, selection, qualities)
    signals = selection.names(*_SIGNALS)
    if clock and any(_is_bad(values[x]).any() and is_sparse(cells.blanks(x)) for x in signals):
        runs = _several_rates(cells, values, selection, clock, config, table.layout)
        return runs if len(runs) > 1 else runs["run 1"]
    episodes = _row_for_each_step(cells, values, selection, clock, table.layout)
    return replace(episodes, marks={k: _carried_on(x) for k, x in episodes.marks.items()})


def _carried_on(marks: Array) -> Array:
    """Fill in the blanks of a mode that is written only when it changes."""
    if marks.ndim > 1 or not is_sparse(blank := _is_bad(marks)):
        return marks
    return np.asarray(marks[np.maximum.accumulate(np.where(blank, 0, np.arange(len(marks))))])
