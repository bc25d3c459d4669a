"""MATLAB's .mat files. A struct's fields are named like `log/angle`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...core.errors import UnderstudyError
from ..arrays import NamedArrays
from ..columns import check_declared
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from .flat import read_rows
from .objects import MAX_NESTING

_NUMERIC = {
    "double",
    "single",
    "logical",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
}


def _fields(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Array | None]]:
    """None stands for what holds no plain numbers, such as a table or a timeseries."""
    if depth > MAX_NESTING:
        raise UnderstudyError(f"'{name}' is nested deeper than the limit of {MAX_NESTING}")
    if isinstance(value, dict | h5py.Group):
        for key in (x for x in value if not x.startswith(("__", "#"))):
            yield from _fields(f"{name}/{key}".lstrip("/"), value[key], depth + 1)
    elif isinstance(value, h5py.Dataset):
        kind = np.asarray(value.attrs.get("MATLAB_class", "double")).astype(str).item()
        is_real = kind in _NUMERIC and value.dtype.kind in "biuf"
        if is_numeric := is_real and "MATLAB_empty" not in value.attrs:
            check_declared(
                name,
                value.shape[::-1] if value.shape[0] < value.shape[-1] else value.shape,
                value.dtype,
            )
        # Version 7.3 stores its arrays transposed.
        yield name, np.squeeze(np.asarray(value).T) if is_numeric else None
    else:
        is_numeric = (
            isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "biuf"
        )
        yield name, np.asarray(value) if is_numeric else None


def _variables(path: Path) -> dict[str, Array | None]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return dict(_fields("", file))
    from scipy.io import matlab  # It is slow to import.

    try:
        return dict(_fields("", matlab.loadmat(path, simplify_cells=True)))
    except matlab.MatReadError as error:
        raise ValueError(error) from None


def read_matlab(path: Path, columns: ColumnsConfig) -> Episodes:
    variables = _variables(path)
    arrays = {name: x for name, x in variables.items() if x is not None and x.size > 1}
    others = [name for name in variables if name not in arrays]
    if not arrays:
        raise UnderstudyError(
            "it holds no numeric arrays. Tables, timeseries and cells are not read: save "
            "table2struct(T, 'ToScalar', true), or use writetable for a CSV"
        )
    # A file of one struct is read as if it had been saved with -struct.
    if len({name.partition("/")[0] for name in arrays}) == 1 and "/" in min(arrays):
        prefix = min(arrays).partition("/")[0] + "/"
        if not any(prefix in str(x) for x in columns.given().values()):
            arrays = {name.removeprefix(prefix): x for name, x in arrays.items()}
            others = [name.removeprefix(prefix) for name in others]
    # Time runs along the side that most arrays share, whether down or across.
    sides = Counter(side for x in arrays.values() for side in set(x.shape))
    steps = max(sides, key=lambda side: (sides[side], side))
    arrays = {
        name: x.T if x.ndim == 2 and abs(x.shape[1] - steps) < abs(x.shape[0] - steps) else x
        for name, x in arrays.items()
    }
    named = NamedArrays(arrays, arrays.__getitem__, hidden=others)
    return read_rows(named, named.choose(columns), "matlab")
