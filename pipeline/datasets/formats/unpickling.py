"""Pickles and .pt files, through an allow-list. No function that a file names is ever called.

NumPy's own constructors can be made to read raw memory as objects, so inert stand-ins take their
place, and arrays are then built from plain bytes.
"""

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import UnderstudyError
from ..assembly.columns import MAX_VALUES
from ..episodes import Array

MAX_BYTES = 8 * MAX_VALUES


class _Dtype:
    def __init__(self, code: str, *_: object):
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]


class PickledArray:
    def __init__(self, *_: object):
        self._fill((0,), _Dtype("f4"), False, b"")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._fill(*state[-4:])

    def _fill(self, shape: tuple[int, ...], dtype: _Dtype, is_fortran: bool, data: Any) -> None:
        self.shape, self._dtype, self._is_fortran, self._data = shape, dtype, is_fortran, data

    def build(self) -> Array | list[Any]:
        """Make the array. One of objects comes back as nested lists."""
        if isinstance(self._data, list):
            items = self._data
            for size in reversed(self.shape[1:]):
                items = [items[start : start + size] for start in range(0, len(items), size)]
            return items
        if not re.fullmatch(r"[biuf]\d{1,2}", self._dtype.code):
            return np.array(self._dtype.code)  # As text, it is refused by name where it matters.
        # Python 2 wrote bytes as text.
        data = self._data.encode("latin1") if isinstance(self._data, str) else self._data
        values = np.frombuffer(data, self._dtype.byte_order + self._dtype.code)
        return values.reshape(self.shape, order="F" if self._is_fortran else "C")


def _from_buffer(
    data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str, *axes: Any
) -> PickledArray:
    if any(axes):
        raise UnderstudyError("it holds a transposed array: save np.ascontiguousarray of it")
    array = PickledArray()
    array.__setstate__((shape, dtype, order == "F", data))
    return array


def _scalar(dtype: _Dtype, data: bytes) -> object:
    value = _from_buffer(data, dtype, (), "C").build()
    return value if isinstance(value, list) else value[()]


def _latin1(text: str = "", *_: object) -> bytes:
    return text.encode("latin1")


_NUMPY: dict[str, Any] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": PickledArray,
    **{
        f"numpy.{core}.{name}": stand_in
        for core in ("core", "_core")
        for name, stand_in in (
            ("multiarray._reconstruct", PickledArray),
            ("multiarray.scalar", _scalar),
            ("numeric._frombuffer", _from_buffer),
        )
    },
    "__builtin__.bytes": _latin1,
    "builtins.bytes": _latin1,
}
_ALLOWED = _NUMPY | {"_codecs.encode": _latin1, "collections.OrderedDict": OrderedDict}


def _refusal(name: str) -> UnderstudyError:
    return UnderstudyError(
        f"it holds a {name}, which is refused because loading it could run code. "
        "Save plain lists, dicts and NumPy arrays instead"
    )


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (full_name := f"{module}.{name}") not in _ALLOWED:
            raise _refusal(full_name)
        return _ALLOWED[full_name]


def load_pickle(path: Path) -> object:
    with path.open("rb") as file:
        content = _Unpickler(file, encoding="latin1").load()
        if file.read(1):
            raise UnderstudyError("it holds several pickles in a row: save one list of episodes")
    return content


def load_torch(path: Path) -> object:
    import torch  # It takes seconds, which a plain pickle need not spend.

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
                raise UnderstudyError(f"it unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}")
    allowed: list[Any] = [(stand_in, name) for name, stand_in in _NUMPY.items()]
    try:
        with (
            torch.serialization.safe_globals(allowed),
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
        ):
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if named := re.search(r"GLOBAL (\S+)", str(error)):
            raise _refusal(named[1]) from None
        raise UnderstudyError(
            "PyTorch cannot load it without running code. "
            "Save plain tensors or arrays with torch.save's default pickle protocol"
        ) from None
