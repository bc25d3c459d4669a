"""NumPy's own files, read without pickle."""

from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ...core.errors import UnderstudyError
from ..columns import check_declared
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from .arrays import Header, NamedArrays
from .flat import read_d4rl
from .libraries.packed import is_padded, read_imitation, read_padded


def npy_header(file: IO[bytes]) -> Header:
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _read_neorl(arrays: NamedArrays, columns: ColumnsConfig) -> Episodes:
    """`index` holds the rows at which episodes start."""
    rows, starts = arrays.describe("obs")[0][0], arrays.read("index").reshape(-1)
    check_declared("obs", (rows,), np.dtype(float))
    if len(starts) == rows:  # It is a table's index, or numbers the episodes.
        return read_d4rl(arrays, "npz", columns=columns)
    if (starts % 1).any() or (starts < 0).any() or (starts > rows).any():
        raise UnderstudyError(
            f"'index' should hold the rows where episodes start, from 0 to {rows}"
        )
    flags = np.isin(np.arange(rows), starts)
    arrays = arrays.without(["index"]).with_array("episode_starts", flags)
    return read_d4rl(arrays, "neorl", columns=columns)


def read_npz(path: Path, columns: ColumnsConfig) -> Episodes:
    with np.load(path, allow_pickle=False) as file:

        def header(name: str) -> Header:
            with file.zip.open(f"{name}.npy") as member:
                return npy_header(member)

        def read(name: str) -> Array:
            return np.asarray(file[name])

        arrays = NamedArrays(file.files, read, header)
        if {"obs", "acts", "indices"} <= set(file.files):
            return read_imitation(arrays)
        if {"obs", "next_obs", "action", "index"} <= set(file.files):
            return _read_neorl(arrays, columns)
        if is_padded(arrays):
            return read_padded(arrays)
        layout = "stable_baselines" if {"obs", "episode_starts"} <= set(file.files) else "npz"
        return read_d4rl(arrays.without(["episode_returns"]), layout, columns=columns)
