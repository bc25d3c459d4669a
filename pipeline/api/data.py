"""Data sets from paths, DataFrames or arrays."""

import copy
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core.errors import UnderstudyError
from ..datasets.config import DataConfig
from ..datasets.episodes import Episodes, Found
from ..datasets.formats.objects import read_objects
from ..datasets.load import combine, load_sources
from ..datasets.sources import Source, find_sources
from ..project.validation import validate

if TYPE_CHECKING:
    from pandas import DataFrame

_Path: TypeAlias = str | os.PathLike[str]
_Arrays: TypeAlias = Mapping[str, Any]
Data: TypeAlias = "_Path | DataFrame | _Arrays | Sequence[_Path | DataFrame | _Arrays] | Episodes"


def paths_in(data: Data) -> list[str]:
    """List the data's paths. There are none if it is held in memory."""
    items = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(x) for x in items if isinstance(x, str | os.PathLike)]
    return paths if len(paths) == len(items) else []


def read(
    data: Data, config: DataConfig, at_least: float | None = None, is_expert: bool = False
) -> Episodes:
    """Read the data. The result is a copy, since training clips and reorders it in place."""
    if paths := paths_in(data):
        return load_sources(find_sources(paths), config, at_least, is_expert)
    named: dict[str, Any] = {"the data": data}
    if isinstance(data, list | tuple) and data and all(hasattr(x, "columns") for x in data):
        named = {f"table {place}": x for place, x in enumerate(data)}
    readers = {Source("file", Path(name), ()): partial(_in_memory, x) for name, x in named.items()}
    try:
        return combine(readers, config, at_least, is_expert)
    except UnderstudyError as error:
        raise UnderstudyError(str(error).removeprefix("the data: ")) from None


def _in_memory(data: Any, config: DataConfig) -> Found:
    if hasattr(data, "columns"):
        from ..datasets.assembly.table import read_table  # Arrow is slow to import.
        from ..datasets.formats.arrow import frame_table

        data = read_table(frame_table(data), config)
    elif not isinstance(data, Episodes):
        data = read_objects(data, "arrays", config.columns)
    found: Found = copy.deepcopy(data)
    return found


def load_data(
    data: Data,
    columns: Mapping[str, Any] | None = None,
    period: float | None = None,
    *,
    where: str | None = None,
    exclude: str | None = None,
) -> Episodes:
    """Read and check a data set, as training would.

    `data` is a file or folder, a DataFrame, a dict of arrays, or a list of one of these.
    `columns` names the fields whose names are not the usual ones, like `data.columns` in params.
    `period` is the seconds between steps, like `data.period`. `where` keeps only the rows that
    meet a condition, like `data.expert_where`, and `exclude` leaves such rows out.
    """
    given = {"columns": columns or {}, "period": period, "expert_where": where, "exclude": exclude}
    return read(data, validate(DataConfig, Path("load_data"), given), is_expert=bool(where))
