"""One file per field, named after it: observations.csv beside actions.csv, or .npy files."""

from functools import partial
from io import FileIO
from pathlib import Path

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ..assembly.rows import read_arrays
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from .npz import lazy_npy
from .text import text_table


def _read_matrix(path: Path) -> Array:
    table = text_table(path.read_bytes(), ColumnsConfig())
    names = [name for name in table.names if not name.startswith("Unnamed: ")]
    cells = table.read(names)
    matrix = np.column_stack([cells.numbers(name) for name in names])
    if len(bad := np.argwhere(~np.isfinite(matrix))) and matrix.shape[1] == len(names):
        raise UnderstudyError(cells.describe(names[bad[0, 1]], bad[0, 0]))
    if not table.has_header and len(names) > 1:
        counting = np.arange(len(matrix))
        if np.array_equal(matrix[0], range(len(names))):
            raise UnderstudyError("its first row counts 0, 1, ... like a header: remove it")
        if len(matrix) > 2 and np.array_equal(matrix[:, 0] - matrix[0, 0], counting):
            raise UnderstudyError("its first column counts the rows, like an index: remove it")
    return matrix


def read_field_files(paths: tuple[Path, ...]) -> Episodes:
    arrays: dict[str, object] = {}
    for path in paths:
        with blaming(path.name):
            is_npy = path.suffix == ".npy"
            arrays[path.stem] = lazy_npy(partial(FileIO, path)) if is_npy else _read_matrix(path)
    layout = "npy" if all(x.suffix == ".npy" for x in paths) else "csv"
    return read_arrays(arrays, layout, ColumnsConfig())
