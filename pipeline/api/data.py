"""Data sets from paths, DataFrames or arrays."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..datasets.config import DataConfig
from ..datasets.episodes import Episodes
from ..datasets.formats.objects import read_objects
from ..datasets.join import join
from ..datasets.load import load_sources
from ..datasets.sources import find_sources
from ..datasets.timing.period import on_one_period
from ..project.validation import validate

if TYPE_CHECKING:
    from pandas import DataFrame

_Path: TypeAlias = str | os.PathLike[str]
_Arrays: TypeAlias = Mapping[str, Any]
Data: TypeAlias = "_Path | DataFrame | _Arrays | Sequence[_Path | DataFrame | _Arrays] | Episodes"


def paths_in(data: Data) -> list[str]:
    """None if it is held in memory."""
    items = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(x) for x in items if isinstance(x, str | os.PathLike)]
    return paths if len(paths) == len(items) else []


def read(data: Data, config: DataConfig, at_least: float | None = None) -> Episodes:
    """Always a copy, since training clips and reorders in place."""
    if paths := paths_in(data):
        return load_sources(find_sources(paths), config, at_least)
    if isinstance(data, list | tuple) and data and all(hasattr(x, "columns") for x in data):
        pieces = {f"table {place}": _in_memory(x, config) for place, x in enumerate(data)}
    else:
        pieces = {"the data": _in_memory(data, config)}
    return join(on_one_period(pieces, config.period, at_least))


def _in_memory(data: Any, config: DataConfig) -> Episodes:
    if hasattr(data, "columns"):
        from ..datasets.tables.read import read_frame  # pandas is slow to import.

        data = read_frame(data, config.columns, config.period)
    elif not isinstance(data, Episodes):
        data = read_objects(data, "arrays", config.columns)
    episodes: Episodes = copy.deepcopy(data)
    return episodes


def load_data(
    data: Data, columns: Mapping[str, Any] | None = None, period: float | None = None
) -> Episodes:
    """Read and check a data set, as training would.

    `data` is a file or folder, a DataFrame, a dict of arrays, or a list of one of these.
    `columns` names the fields whose names are not the usual ones, like `data.columns` in params.
    `period` is the seconds between steps, like `data.period`.
    """
    return read(
        data, validate(DataConfig, Path("load_data"), {"columns": columns or {}, "period": period})
    )
