"""NumPy's own files, read without pickle."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from ...core.errors import UnderstudyError
from ..assembly.arrays import Arrays, Header, LazyArray, without
from ..assembly.columns import check_declared
from ..assembly.rows import read_arrays
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from .libraries.packed import is_padded, read_imitation, read_padded


def lazy_npy(open_file: Callable[[], IO[bytes]]) -> LazyArray:
    def header() -> Header:
        with open_file() as file:
            is_first = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        return shape, dtype

    def read() -> Array:
        with open_file() as file:
            return npy.read_array(file, allow_pickle=False)

    return LazyArray(header, read)


def _read_neorl(arrays: Arrays, columns: ColumnsConfig) -> Episodes:
    """Read NeoRL's layout, whose `index` holds the rows at which episodes start."""
    rows, starts = arrays["obs"].shape[0], np.ravel(arrays["index"])
    check_declared("obs", (rows,))
    if len(starts) == rows:  # It is a table's index, or numbers the episodes.
        return read_arrays(arrays, "npz", columns)
    if (starts % 1).any() or (starts < 0).any() or (starts > rows).any():
        raise UnderstudyError(f"'index' must hold the rows where episodes start, from 0 to {rows}")
    flags = {"episode_starts": np.isin(np.arange(rows), starts)}
    return read_arrays(without(arrays, ["index"]) | flags, "neorl", columns)


def read_npz(path: Path, columns: ColumnsConfig) -> Episodes:
    with ZipFile(path) as file:
        arrays = {x.removesuffix(".npy"): lazy_npy(partial(file.open, x)) for x in file.namelist()}
        if {"obs", "acts", "indices"} <= set(arrays):
            return read_imitation(arrays)
        if {"obs", "next_obs", "action", "index"} <= set(arrays):
            return _read_neorl(arrays, columns)
        if is_padded(arrays):
            return read_padded(arrays)
        layout = "stable_baselines" if {"obs", "episode_starts"} <= set(arrays) else "npz"
        return read_arrays(without(arrays, ["episode_returns"]), layout, columns)
