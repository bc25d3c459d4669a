"""One file per field, named after it: observations.csv beside actions.csv, or .npy files."""

from pathlib import Path

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from ..tables.text import text_table
from .arrays import Header, NamedArrays
from .flat import read_d4rl
from .npz import npy_header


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
    values: dict[str, Array] = {}
    headers: dict[str, Header] = {}
    for path in paths:
        with blaming(path.name):
            if path.suffix == ".npy":
                with path.open("rb") as file:
                    headers[path.stem] = npy_header(file)
            else:
                values[path.stem] = _read_matrix(path)
                headers[path.stem] = values[path.stem].shape, values[path.stem].dtype

    def read(name: str) -> Array:
        if name in values:
            return values.pop(name)
        return np.asarray(np.load(paths[0].with_name(f"{name}.npy"), allow_pickle=False))

    layout = "csv" if values else "npy"
    return read_d4rl(NamedArrays(headers, read, headers.__getitem__), layout)
