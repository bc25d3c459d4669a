"""MATLAB's .mat files. A struct's field is named like `log/angle`, and a column like `data[0]`."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from ....core.config import as_list
from ....core.errors import UnderstudyError
from ....core.extras import import_extra
from ....core.names import canonical
from ...assembly.cells import Cells, Table
from ...assembly.columns import MAX_VALUES, check_declared, check_nesting
from ...assembly.names import TIME_UNITS, find_clock, renamed, select, with_unit
from ...assembly.recording import (
    Recording,
    as_path,
    asked_signals,
    matching,
    named_in,
    read_recording,
)
from ...assembly.table import read_table
from ...config import ColumnsConfig, DataConfig
from ...episodes import Array, Found
from ...errors import NoDataError
from ...timing.signals import Signal

_WIDEST_SPLIT = 256  # The columns of a wider matrix get no names of their own.


class _Variable(NamedTuple):
    values: Array | None  # It is None if the variable holds no real numbers.
    times: Array | None = None  # It is None unless the variable has a clock of its own.
    unit: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.values is None else self.values.shape


def _text(value: Any) -> str:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "UT" and value.size == 1
    return str(value.item()).strip("<> ") if is_text else ""


def _timed(values: Array, times: Array, unit: str = "") -> _Variable:
    """Give the values a row for each time. Simulink puts time last if a signal is a matrix."""
    if values.shape[0] != len(times) or (values.ndim > 2 and values.shape[-1] == len(times)):
        values = np.moveaxis(values, -1, 0)
    return _Variable(values.reshape(len(times), -1), times, unit)


def _timeseries(about: dict[str, Any]) -> _Variable:
    clock, data = about["TimeInfo"].properties, about["DataInfo"].properties
    stored = clock.get("Time_"), about.get("Time_")
    times = next((x for x in stored if getattr(x, "size", 0) > 1), None)
    if not np.size(about["Data_"]):
        return _Variable(None)
    if times is None:  # An even clock is stored as its start and its step.
        check_declared("its clock", (count := int(clock["Length"].item()),))
        times = np.sum(clock["Start_"]) + np.sum(clock["Increment_"]) * np.arange(count)
    seconds = np.ravel(times) * TIME_UNITS.get(_text(clock.get("Units")), 1.0)
    unit = getattr(data.get("Units"), "properties", {}).get("Name", data.get("Units"))
    return _timed(about["Data_"], seconds, _text(unit))


def _scope(name: str, struct: Any) -> Iterator[tuple[str, _Variable]]:
    """Walk Simulink's "structure with time". A signal goes by its label, or by its place."""
    times, signals = struct["time"].ravel(), struct["signals"].ravel()
    labels = [_text(x["label"]) if "label" in x.dtype.names else "" for x in signals]
    for place, (label, signal) in enumerate(zip(labels, signals, strict=True)):
        key = label if label and labels.count(label) == 1 else f"signals/{place}/values"
        values = signal["values"]
        yield f"{name}/{key}", _timed(values, times) if len(times) else _Variable(values)


def _table_columns(name: str, table: Any) -> Iterator[tuple[str, _Variable]]:
    """Walk a table, or a timetable, whose index is its clock."""
    index, times = np.asarray(table.index), None
    if index.dtype.kind in "mM":
        times = (index - index[0] if index.dtype.kind == "M" else index) / np.timedelta64(1, "s")
    units = table.attrs.get("varUnits") or table.attrs.get("VariableUnits") or []
    units = units if len(units) == table.shape[1] else [""] * table.shape[1]
    for key, unit in zip(table.columns, units, strict=True):
        yield f"{name}/{key}", _Variable(np.asarray(table[key]), times, unit)


def _walk(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, _Variable]]:
    """Yield every variable inside a value, by its path."""
    check_nesting(name, depth)
    inner: list[tuple[str, Any]] = []
    if getattr(value, "classname", "") == "timeseries" and hasattr(value, "properties"):
        yield name, _timeseries(value.properties)
    elif hasattr(value, "columns"):
        yield from _table_columns(name, value)
    elif isinstance(about := getattr(value, "properties", None), dict):
        # Simulink's data sets wrap each signal in an object that has its name.
        label = _text(about.get("Name")) if "Values" in about else ""
        keys = [x for x in about if x in ("Values", "Storage_", "Elements", "Data")]
        inner = [(f"{name}/{label}" if label else name, about[x]) for x in keys]
    elif not isinstance(value, np.ndarray) or not value.size:
        yield name, _Variable(None)
    elif (fields := value.dtype.names) and {"time", "signals"} <= set(fields) and value.size == 1:
        yield from _scope(name, value.ravel()[0])
    elif fields and set(fields) != {"real", "imag"}:
        for place, struct in enumerate(value.ravel()):
            own = f"{name}/{place}" if value.size > 1 else name
            inner += [(f"{own}/{key}", struct[key]) for key in fields]
    elif value.dtype == object:
        is_named = all("Values" in (getattr(x, "properties", None) or ()) for x in value.flat)
        inner = [(name if is_named else f"{name}/{n}", x) for n, x in enumerate(value.flat)]
    else:
        is_data = value.dtype.kind in "biufmM" and value.size > 1
        yield name, _Variable(np.squeeze(value) if is_data else None)
    for key, item in inner:
        yield from _walk(key, item, depth + 1)


def _check_size(name: str, stored: Any) -> None:
    if (getattr(stored, "size", 0) or 0) > MAX_VALUES:
        raise UnderstudyError(f"'{name}' has more values than the limit of {MAX_VALUES:,}")


def _variables(path: Path, columns: ColumnsConfig) -> dict[str, _Variable]:
    if h5py.is_hdf5(path):  # Version 7.3 declares its sizes, and may be far larger than its file.
        with h5py.File(path) as file:
            file.visititems(_check_size)
    with warnings.catch_warnings(action="ignore"):
        matio = import_extra("matio", None, "pip install mat-io, which needs a C compiler here")
        stored = matio.load_from_mat(path, add_table_attrs=True)
    found = dict(x for key, value in stored.items() if key[:2] != "__" for x in _walk(key, value))
    # A file of one struct is read as if it had been saved with -struct.
    tops = {name.partition("/")[0] + "/" for name, x in found.items() if x.values is not None}
    if len(tops) == 1 and not any(min(tops) in as_path(x) for x in named_in(columns)):
        return {name.removeprefix(min(tops)): x for name, x in found.items()}
    for name, x in found.items():  # Each of several structs may have a clock of its own.
        struct, _, field = name.rpartition("/")
        if struct and find_clock([field]) and x.values is not None and x.values.dtype.kind in "iuf":
            for key, own in found.items():
                is_sibling = key.rpartition("/")[0] == struct and key != name
                if is_sibling and own.times is None and len(x.values) in own.shape:
                    found[key] = _timed(np.asarray(own.values), x.values)
    return found


def _recording(variables: dict[str, _Variable]) -> Recording:
    clock = variables.get(find_clock(variables) or "", _Variable(None)).values
    signals = {}
    for name, x in variables.items():
        if x.times is None and clock is not None and len(clock) in x.shape:
            x = _timed(np.asarray(x.values), clock)
        if x.values is not None and x.times is not None:
            columns = x.values.reshape(len(x.times), -1).T
            for place, values in enumerate(columns):
                own = with_unit(f"{name}[{place}]" if len(columns) > 1 else name, x.unit)
                signals[own] = partial(Signal, own, x.times, values)
    return Recording("matlab", signals)


def _table(variables: dict[str, _Variable], columns: ColumnsConfig) -> Table:
    """Put the arrays side by side. Time runs along the side that the chosen ones share."""
    arrays = {with_unit(k, x.unit): x.values for k, x in variables.items() if x.values is not None}
    unread = [name for name, x in variables.items() if x.values is None]
    entries = [x for names in columns.given().values() for x in as_list(names)]
    matrices = {name: x for name, x in arrays.items() if x.ndim == 2}
    # A matrix is split into columns if one is asked for, as in `data[2]`.
    numbered = (x for x in (*map(str, entries), *named_in(columns)) if re.search(r"\d\]?$", x))
    asked = {re.sub(r"_\d+$", "", canonical(x)) for x in numbered}
    if matrices and any(isinstance(x, int) for x in entries):  # Numbers count the largest one's.
        name = max(matrices, key=lambda x: matrices[x].size)
        arrays, unread, asked = {name: arrays[name]}, [], {canonical(name)}
    for name, x in matrices.items():
        if name in arrays and canonical(name) in asked and min(x.shape) <= _WIDEST_SPLIT:
            del arrays[name]
            split = x if len(x) < x.shape[1] else x.T
            arrays |= {f"{name}[{n}]": own for n, own in enumerate(split)}

    def read(wanted: list[str]) -> Cells:
        if others := [x for x in wanted if x not in arrays]:
            raise UnderstudyError(f"'{others[0]}' holds no real numbers")
        sides = set.intersection(*(set(arrays[x].shape[:2]) for x in wanted))
        if not sides:
            shapes = ", ".join(f"'{x}' {arrays[x].shape}" for x in wanted)
            raise UnderstudyError(f"its arrays have no number of steps in common: {shapes}")
        rows = max(sides)
        return Cells({x: arrays[x] if len(arrays[x]) == rows else arrays[x].T for x in wanted})

    # A text may be named like a field, and so may a constant such as a gain `R` or a matrix `A`.
    longest = max(max(x.shape) for x in arrays.values())
    guessed = [x for x in select([*arrays, *unread], columns).names() if x not in entries]
    spare = [x for x in guessed if x in unread or (len(x) == 1 and longest not in arrays[x].shape)]
    return Table("matlab", [x for x in (*arrays, *unread) if x not in spare], read)


def read_matlab(path: Path, config: DataConfig) -> Found:
    """Read signals if the chosen variables have clocks of their own, and otherwise a table."""
    columns, variables = config.columns, _variables(path, config.columns)
    if all(x.values is None for x in variables.values()):
        raise NoDataError("it holds no numeric arrays, tables or timeseries")
    recording = _recording(variables)
    timed = {name for name, x in variables.items() if x.times is not None}
    own = [renamed(x, columns) for x in recording.signals if re.sub(r" ?\[.*", "", x) in timed]
    plain = [renamed(x, columns) for x in variables if x not in timed]
    is_asked = any(matching(x, own) for x in asked_signals(columns))
    if is_asked or (own and "observations" not in select(plain, columns).parts):
        return read_recording(recording, config)
    return read_table(_table(variables, columns), config)
