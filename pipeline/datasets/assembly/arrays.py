"""A file's arrays by name, and how the chosen ones become one array per field."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ...core.errors import UnderstudyError
from ..config import ColumnsConfig
from ..episodes import Array, Parts
from ..errors import listing, unused_keys
from .columns import Column, as_matrix, check_declared, picture_shape
from .names import VECTORS, Selection, select

Header = tuple[tuple[int, ...], np.dtype]
# Each is a NumPy array or a `LazyArray`. None is never chosen, and a warning names it as unused.
Arrays = Mapping[str, Any]


class LazyArray:
    """An array in a file. Its shape can be checked before `np.asarray` spends memory on it."""

    def __init__(self, header: Callable[[], Header], read: Callable[[], Array]):
        self._read_header, self._read = header, read

    @cached_property
    def _header(self) -> Header:
        return self._read_header()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._header[0]

    @property
    def dtype(self) -> np.dtype:
        return self._header[1]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self._read(), dtype)


def without(arrays: Arrays, names: Collection[str]) -> dict[str, Any]:
    """Drop a layout's own bookkeeping, which no warning needs to name."""
    return {name: x for name, x in arrays.items() if name not in names}


def column(arrays: Arrays, name: str) -> Column:
    return Column(name, np.asarray(arrays[name]))


def _width(array: Any) -> int:
    return math.prod(array.shape[1:])


def _is_image_or_text(array: Any) -> bool:
    is_image = len(array.shape) > 3 or bool(picture_shape(array.shape, array.dtype))
    return is_image or array.dtype.kind not in "biuf"


def choose(arrays: Arrays, columns: ColumnsConfig) -> Selection:
    """Select the fields among a dict's keys, leaving out cameras and text.

    Its warnings name the keys that are unused, and those that may be merged wrongly.
    """
    names = [name for name, x in arrays.items() if x is not None]
    selection = select(names, columns)
    selection.require_observations(names)
    parts = selection.parts["observations"]
    if skipped := {k: name for k, name in parts.items() if k and _is_image_or_text(arrays[name])}:
        if len(skipped) == len(parts):
            raise UnderstudyError(f"it has only image observations: {listing(skipped)}")
        selection = choose(without(arrays, skipped.values()), columns)
        selection.warnings.append(f"image or text observations are left out: {listing(skipped)}")
        return selection
    is_numbered = len(parts) > 1 and all(map(str.isdigit, parts)) and not columns.observations
    if is_numbered and any(_width(arrays[x]) > 1 for x in parts.values()):
        selection.warnings.append(
            f"{listing(parts.values())} are put side by side, as one observation. "
            "If they are episodes, save each in a file or group of its own"
        )
    selection.warnings.extend(unused_keys(arrays, [*selection.names(), *selection.marks.values()]))
    return selection


def check_limits(arrays: Arrays, selection: Selection, role: str, rows: int) -> None:
    """Refuse a field by its parts' headers alone, or if so many rows of it would be too large."""
    parts = [arrays[name] for name in selection.names(role)]
    for name, x in zip(selection.names(role), parts, strict=True):
        # Ids and clocks may be text.
        check_declared(name, x.shape, None if role in ("episode", "time") else x.dtype)
    if len(parts) == 1 and picture_shape(parts[0].shape, parts[0].dtype):
        check_declared(role, (rows, *parts[0].shape[1:]), parts[0].dtype)
    else:
        check_declared(role, (rows, sum(map(_width, parts))))


def gather(arrays: Arrays, selection: Selection, role: str) -> Column | None:
    """Read a field's parts, and put them side by side."""
    if not (names := selection.names(role)):
        return None
    if "" in selection.parts[role]:
        return column(arrays, names[0])
    edges = np.cumsum([0, *(_width(arrays[x]) for x in names)])
    dtype = np.float32 if role in VECTORS else np.float64
    matrix: Array = np.zeros((arrays[names[0]].shape[0], edges[-1]), dtype)
    for name, start, stop in zip(names, edges, edges[1:], strict=False):
        part = Column(name, np.asarray(arrays[name]).reshape(-1, stop - start))
        values = as_matrix(part, len(matrix), None if role.endswith("observations") else dtype)
        matrix = matrix.astype(np.result_type(matrix, values), copy=False)
        matrix[:, start:stop] = values
    return Column(names[0] if len(names) == 1 else role, matrix)


def named_parts(arrays: Arrays, selection: Selection, role: str) -> Parts:
    """Return the width of each key, or nothing if the columns are only numbered."""
    parts = selection.parts.get(role, {})
    if all(key.isdigit() or not key for key in parts):
        return {}
    return {key: _width(arrays[name]) for key, name in parts.items()}
