"""Parquet files, Arrow files and DataFrames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, parquet

from ...core.errors import UnderstudyError
from ...core.files import read_json
from ..assembly.cells import Cells, Table, to_numpy
from ..assembly.columns import MAX_VALUES, check_declared
from ..assembly.episodic import read_episodes
from ..assembly.names import find_clock, natural_order
from ..config import ColumnsConfig
from ..episodes import Episodes
from .libraries.packed import IMITATION_EXTRAS


def _leaves(fields: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for field in fields:
        path = (*above, field.name)
        yield from _leaves(field.type, path) if pa.types.is_struct(field.type) else [path]


def _decoded(column: Any) -> Any:
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.string()) if pa.types.is_time(column.type) else column


def parquet_table(path: Path) -> Table:
    file = parquet.ParquetFile(path)
    check_declared("the table", (file.metadata.num_rows,))
    schema = file.schema_arrow
    paths = {"/".join(leaf): leaf for leaf in _leaves(schema)}
    for name in (schema.pandas_metadata or {}).get("index_columns", ()):
        # An index of dates or durations is the clock, whatever it is called.
        is_temporal = isinstance(name, str) and pa.types.is_temporal(schema.field(name).type)
        if is_temporal and not find_clock(paths):
            paths["time"] = paths.pop(name)

    def read(wanted: list[str]) -> Cells:
        tops = list(dict.fromkeys(paths[x][0] for x in wanted))
        groups = (file.metadata.row_group(x) for x in range(file.num_row_groups))
        chunks = (group.column(x) for group in groups for x in range(group.num_columns))
        count = sum(x.num_values for x in chunks if x.path_in_schema.partition(".")[0] in tops)
        if count > MAX_VALUES:
            raise UnderstudyError(f"it has {count:,} values; the limit is {MAX_VALUES:,}")
        table = file.read(tops, use_threads=False)
        found = {}
        for name in wanted:
            top, *inner = paths[name]
            found[name] = _decoded(compute.struct_field(table[top], inner) if inner else table[top])
        return Cells(found)

    return Table("parquet", list(paths), read)


def read_imitation_folder(folder: Path) -> Episodes:
    """Read what imitation's `save` writes, a Hugging Face data set with a row per episode."""
    files = sorted(folder.glob("*.arrow"), key=lambda path: natural_order(path.name))
    if (state := folder / "state.json").is_file():  # Others are the library's caches.
        files = [folder / Path(x["filename"]).name for x in read_json(state)["_data_files"]]
    table = pa.concat_tables(pa.ipc.open_stream(pa.memory_map(str(x))).read_all() for x in files)
    names = [name for name in ("obs", "acts", "rews") if name in table.column_names]
    unused = dict.fromkeys(x for x in table.column_names if x not in (*names, *IMITATION_EXTRAS))
    episodes = {
        f"episode {row}": {x: to_numpy(x, table[x][row].values) for x in names} | unused
        for row in range(len(table))
    }
    return read_episodes(episodes, "imitation", ColumnsConfig())


def frame_table(frame: Any) -> Table:
    """Wrap a DataFrame. Named levels of its index count as columns, and so does one of times."""
    has_clock = find_clock(map(str, [*frame.columns, frame.index.name]))
    if frame.index.dtype.kind in "mM" and not has_clock:
        frame = frame.rename_axis("time")
    levels = [x for x in frame.index.names if x is not None and x not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)

    def column(name: str) -> Any:
        try:
            return _decoded(pa.table({name: frame[name]})[name])
        except pa.ArrowException:  # The column has words among its numbers.
            return pa.table({name: frame[name].astype("string")})[name]

    if not len(frame):
        raise UnderstudyError("it has no rows")
    return Table("dataframe", list(frame), lambda names: Cells({x: column(x) for x in names}))
