"""NumPy's own files, read without pickle."""

from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ..arrays import Header, NamedArrays
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from .flat import read_d4rl
from .packed import is_padded, read_imitation, read_padded


def npy_header(file: IO[bytes]) -> Header:
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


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
        if is_padded(arrays):
            return read_padded(arrays)
        layout = "stable_baselines" if {"obs", "episode_starts"} <= set(file.files) else "npz"
        return read_d4rl(arrays, layout, columns=columns)
