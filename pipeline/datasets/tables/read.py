"""Logs with one row per step and named columns: CSV and Parquet."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import UnderstudyError
from ..config import ColumnsConfig
from ..episodes import Episodes
from ..formats.arrow import frame_arrays, parquet_arrays
from ..formats.field_files import read_field_files
from ..formats.flat import read_rows
from .csv_cells import read_cells
from .csv_dialect import find_dialect
from .names import VECTORS, Selection, field_of, listing, select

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
        selection.warnings.append(f"these columns are not used: {listing(unused)}")
    return selection


def read_csv(path: Path, columns: ColumnsConfig) -> Episodes:
    dialect = find_dialect(path, columns)
    if not dialect.has_header and columns.observations is None:
        if field_of(path.stem) == "observations":
            return read_field_files((path,))
        raise UnderstudyError(
            f"it has {len(dialect.names)} columns and no header. Give their numbers in "
            "data.columns, or keep one file per field: observations.csv, actions.csv and so on"
        )
    selection = _select(dialect.names, columns)
    kinds: dict[str, type] = {
        name: str if role == "episode" else np.float32 if role in VECTORS else np.float64
        for role, parts in selection.parts.items()
        for name in parts.values()
    }
    return read_rows(read_cells(path, dialect, kinds), selection, "csv")


def read_parquet(path: Path, columns: ColumnsConfig) -> Episodes:
    arrays = parquet_arrays(path)
    return read_rows(arrays, _select(list(arrays.names), columns), "parquet")


def read_frame(frame: Any, columns: ColumnsConfig) -> Episodes:
    """A pandas DataFrame. Named levels of its index count as columns."""
    levels = [x for x in frame.index.names if x is not None and x not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
    selection = _select(list(frame.columns), columns)
    return read_rows(frame_arrays(frame, selection.names()), selection, "dataframe")
