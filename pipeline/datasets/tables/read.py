"""Logs with one row per step and named columns: CSV and Parquet."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import UnderstudyError
from ..arrays import NamedArrays
from ..config import ColumnsConfig
from ..episodes import Episodes
from ..formats.arrow import frame_arrays, parquet_arrays
from ..formats.field_files import read_field_files
from ..formats.flat import read_rows
from ..join import join
from ..timing.clock import NoClockError
from ..timing.period import on_one_period
from .csv_cells import read_cells
from .csv_dialect import find_dialect
from .names import Selection, field_of, listing, select
from .several_rates import read_several_rates

_KINDS: dict[str, type | None] = {
    "episode": str,
    "time": np.datetime64,
    "actions": np.float32,
    "observations": None,
    "next_observations": None,
}
_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|index|level_0|row|id|#", re.IGNORECASE)


def _select(names: list[str], columns: ColumnsConfig) -> Selection:
    selection = select(names, columns, is_table=True)
    selection.require_observations(names)
    used = Counter(selection.names())
    if twice := [name for name, count in Counter(names).items() if name in used and count > 1]:
        raise UnderstudyError(f"several columns are named {listing(twice)}")
    if twice := [name for name, count in used.items() if count > 1]:
        raise UnderstudyError(f"data.columns gives {listing(twice)} to two fields")
    if unused := [name for name in names if name not in used and not _INDEX.fullmatch(name)]:
        selection.warnings.append(f"these columns are not used: {listing(unused, 300)}")
    return selection


def _read(
    open_arrays: Callable[[Selection, bool], NamedArrays],
    names: list[str],
    layout: str,
    columns: ColumnsConfig,
    period: float | None,
) -> Episodes:
    """`open_arrays` is told whether cells may be blank, which they may only at several rates."""
    selection = _select(names, columns)
    try:
        return read_rows(open_arrays(selection, False), selection, layout)
    except NoClockError as error:
        if selection.needs_clock:
            raise
        episodes = _read(
            open_arrays, names, layout, columns.model_copy(update={"time": False}), period
        )
        episodes.warnings.append(f"{error}, so it is not used as a clock")
        return episodes
    except UnderstudyError as error:
        if "time" not in selection.parts or not re.search(r"is blank|not a finite", str(error)):
            raise
        selection = _select(names, columns)
        if not (
            runs := read_several_rates(open_arrays(selection, True), selection, layout, period)
        ):
            raise
        return join(on_one_period(runs, period))


def read_csv(path: Path, columns: ColumnsConfig, period: float | None = None) -> Episodes:
    dialect = find_dialect(path, columns)
    if not dialect.has_header and columns.observations is None:
        if field_of(path.stem) == "observations":
            return read_field_files((path,))
        raise UnderstudyError(
            f"it has {len(dialect.names)} columns and no header. Give their numbers in "
            "data.columns, or keep one file per field: observations.csv, actions.csv and so on"
        )

    def cells(selection: Selection, blanks: bool) -> NamedArrays:
        kinds = {
            name: _KINDS.get(role, np.float64)
            for role, parts in selection.parts.items()
            for name in parts.values()
        }
        return read_cells(path, dialect, kinds, blanks)

    return _read(cells, dialect.names, "csv", columns, period)


def read_parquet(path: Path, columns: ColumnsConfig, period: float | None = None) -> Episodes:
    names = list(parquet_arrays(path).names)
    return _read(lambda _, blanks: parquet_arrays(path, blanks), names, "parquet", columns, period)


def read_frame(frame: Any, columns: ColumnsConfig, period: float | None = None) -> Episodes:
    """A pandas DataFrame. Named levels of its index count as columns."""
    levels = [x for x in frame.index.names if x is not None and x not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)

    def arrays(selection: Selection, blanks: bool) -> NamedArrays:
        return frame_arrays(frame, selection.names(), blanks)

    return _read(arrays, list(frame.columns), "dataframe", columns, period)
