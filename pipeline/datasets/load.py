"""Open a data file, recognising its layout from its content."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from ..core.errors import UnderstudyError
from ..core.files import check_version
from .columns import check_declared
from .episodes import Array, Episodes
from .flat import NamedArrays, read_d4rl, read_stable_baselines
from .store import EPISODES_FORMAT, HDF5_VERSION


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put a file's name in front of the errors about its content."""
    try:
        yield
    except UnderstudyError as error:
        message = str(error).removeprefix(f"{source}: ")
        raise UnderstudyError(f"{source}: {message}") from None


def _read_hdf5(path: Path) -> Episodes:
    with h5py.File(path) as file:

        def read(name: str) -> Array:
            dataset = file[name]
            if not isinstance(dataset, h5py.Dataset):
                raise UnderstudyError(f"'{name}' is a group; expected one array")
            check_declared(name, dataset.shape or (), dataset.dtype)
            return np.asarray(dataset)

        arrays = NamedArrays(list(file), read)
        if str(file.attrs.get("format")) != EPISODES_FORMAT:
            return read_d4rl(arrays)
        check_version(path, file.attrs.get("version"), HDF5_VERSION)
        return read_d4rl(arrays, "understudy", file.attrs.get("env_id"))


def _read_npz(path: Path) -> Episodes:
    with np.load(path, allow_pickle=False) as file:

        def read(name: str) -> Array:
            with file.zip.open(f"{name}.npy") as member:
                old = np.lib.format.read_magic(member) == (1, 0)
                header = (
                    np.lib.format.read_array_header_1_0
                    if old
                    else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = header(member)
            check_declared(name, shape, dtype)
            return np.asarray(file[name])

        arrays = NamedArrays(file.files, read)
        if "obs" in arrays.names:
            return read_stable_baselines(arrays)
        return read_d4rl(arrays, "npz")


def load_episodes(path: Path) -> Episodes:
    with blaming(path):
        try:
            with path.open("rb") as file:
                head = file.read(64)
            if head.startswith(b"version https://git-lfs"):
                raise UnderstudyError("this is a Git LFS pointer, not the data: run `git lfs pull`")
            if h5py.is_hdf5(path):
                return _read_hdf5(path)
            if head.startswith(b"PK"):
                return _read_npz(path)
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise UnderstudyError(str(error.strerror)) from None
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise UnderstudyError(f"the file is truncated or damaged ({error})") from None
        except MemoryError:
            raise UnderstudyError("the data does not fit in this machine's memory") from None
        cause = f"it begins with {head[:16]!r}" if head else "it is empty"
        raise UnderstudyError(f"not an HDF5 or .npz file: {cause}")
