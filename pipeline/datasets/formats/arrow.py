"""Columns of Parquet and Arrow files as arrays."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet

from ...core.errors import UnderstudyError
from ...core.files import read_json
from ..arrays import Header, NamedArrays
from ..columns import check_declared
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from ..tables.names import natural_order
from .episodic import read_episodes
from .packed import IMITATION_EXTRAS


def _to_numpy(name: str, column: Any, blanks: bool = False) -> Array:
    """Cells that hold lists become further dimensions. With `blanks`, a missing number is NaN."""
    shape = [len(column)]
    if blanks and (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return np.asarray(column)
    while True:
        if column.null_count:
            place = compute.index(column.is_null(), True).as_py()
            raise UnderstudyError(f"'{name}' row {place * shape[0] // len(column)} is blank")
        if not hasattr(column.type, "value_field"):
            return np.asarray(column).reshape(shape)
        sizes = np.asarray(compute.list_value_length(column))
        if len(odd := np.flatnonzero(sizes != sizes[0])):
            raise UnderstudyError(
                f"'{name}' row {odd[0]} has {sizes[odd[0]]} values, and row 0 has {sizes[0]}"
            )
        shape.append(int(sizes[0]))
        column = compute.list_flatten(column)


def _leaves(fields: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for field in fields:
        path = (*above, field.name)
        yield from _leaves(field.type, path) if pa.types.is_struct(field.type) else [path]


def parquet_arrays(path: Path, blanks: bool = False) -> NamedArrays:
    file = parquet.ParquetFile(path)
    rows = file.metadata.num_rows
    check_declared("the table", (rows,), np.dtype(float))
    paths = {"/".join(leaf): leaf for leaf in _leaves(file.schema_arrow)}

    def blocks(name: str, size: int) -> Iterator[Array]:
        top, *inner = paths[name]
        for batch in file.iter_batches(size, columns=[top], use_threads=False):
            yield batch[top] if not inner else compute.struct_field(batch[top], inner)

    @cache
    def header(name: str) -> Header:
        first = _to_numpy(name, next(blocks(name, 1)), blanks)
        return (rows, *first.shape[1:]), first.dtype

    def read(name: str) -> Array:
        return _to_numpy(name, pa.chunked_array(blocks(name, 2**16)), blanks)

    return NamedArrays(paths, read, header)


def read_imitation_folder(folder: Path) -> Episodes:
    """What imitation's `save` writes today: a Hugging Face data set with a row per episode."""
    files = sorted(folder.glob("*.arrow"), key=lambda path: natural_order(path.name))
    if (state := folder / "state.json").is_file():  # Others are the library's caches.
        files = [folder / Path(x["filename"]).name for x in read_json(state)["_data_files"]]
    table = pa.concat_tables(pa.ipc.open_stream(pa.memory_map(str(x))).read_all() for x in files)
    names = [name for name in ("obs", "acts", "rews") if name in table.column_names]

    unused = [x for x in table.column_names if x not in (*names, *IMITATION_EXTRAS)]

    def episodes() -> Iterator[tuple[str, NamedArrays]]:
        for row in range(len(table)):
            arrays = {name: _to_numpy(name, table[name][row].values) for name in names}
            yield f"episode {row}", NamedArrays(arrays, arrays.__getitem__, hidden=unused)

    return read_episodes(episodes, "imitation", ColumnsConfig())


def frame_arrays(frame: Any, names: Iterable[str], blanks: bool = False) -> NamedArrays:
    """These columns of a pandas DataFrame, under the same checks as a Parquet file's."""
    values = {}
    for name in names:
        try:
            values[name] = _to_numpy(name, pa.array(frame[name]), blanks)
        except (pa.ArrowException, IndexError) as error:
            raise UnderstudyError(f"'{name}' is no column of numbers ({error})") from None
    return NamedArrays(values, values.__getitem__)
