"""Replay buffers in zarr, as diffusion policy and UMI keep them: data/* and meta/episode_ends."""

import json
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ....core.errors import UnderstudyError
from ...assembly.arrays import LazyArray, choose
from ...assembly.columns import check_declared
from ...assembly.rows import read_rows
from ...config import ColumnsConfig
from ...episodes import Array, Episodes

_METADATA = (".zarray", "zarr.json")
_ENDS = "meta/episode_ends"
# Others include `pickle`, which would run code from the file.
_CODECS = {
    *("blosc", "zstd", "lz4", "zlib", "gzip", "bz2", "lzma", "shuffle", "delta", "crc32c"),
    *("bytes", "transpose", "sharding_indexed"),
}


def is_zarr(members: list[str]) -> bool:
    return any(member.endswith(f"{_ENDS}/{x}") for member in members for x in _METADATA)


def _descriptions(path: Path) -> dict[str, Any]:
    """Return each array's metadata by its path. Zarr may not even open those of pictures."""
    if path.is_dir():
        files = (x for name in _METADATA for x in path.glob(f"*/*/{name}"))
        texts = {x.relative_to(path).as_posix(): x.read_bytes() for x in files}
    else:
        with zipfile.ZipFile(path) as archive:
            texts = {x: archive.read(x) for x in archive.namelist() if x.endswith(_METADATA)}
    found = {name.rpartition("/")[0]: json.loads(text) for name, text in texts.items()}
    return {name: x for name, x in found.items() if "shape" in x}


def _check_codecs(name: str, codecs: list[Any]) -> None:
    for codec in filter(None, codecs):
        if (kind := codec.get("id", codec.get("name")).removeprefix("numcodecs.")) not in _CODECS:
            raise UnderstudyError(f"'{name}' is stored with the codec {kind}, which is not read")
        inner = codec.get("configuration", {})
        _check_codecs(name, [*inner.get("codecs", ()), *inner.get("index_codecs", ())])


def read_zarr(path: Path, columns: ColumnsConfig) -> Episodes:
    import zarr  # It is slow to import.

    described = _descriptions(path)
    root = next(name for name in described if name.endswith(_ENDS)).removesuffix(_ENDS)
    places = {x.removeprefix(f"{root}data/"): x for x in described if x.startswith(f"{root}data/")}
    kind = zarr.storage.LocalStore if path.is_dir() else zarr.storage.ZipStore

    def stored(place: str) -> Array:
        about = described[place]
        codecs = [about.get("compressor"), *(about.get("filters") or ()), *about.get("codecs", ())]
        _check_codecs(place, codecs)
        check_declared(place, tuple(about["shape"]))
        with closing(kind(path, read_only=True)) as store:
            version: Literal[2, 3] = 3 if "codecs" in about else 2
            return np.asarray(zarr.open_array(store, path=place, mode="r", zarr_format=version)[:])

    def lazy(place: str) -> LazyArray | None:
        if len(shape := tuple(described[place]["shape"])) > 3:  # These are pictures.
            return None
        return LazyArray(lambda: (shape, np.dtype(float)), lambda: stored(place))

    arrays: dict[str, Any] = {name: lazy(x) for name, x in sorted(places.items())}
    selection, ends = choose(arrays, columns), stored(root + _ENDS).astype(np.int64)
    rows = arrays[selection.names("observations")[0]].shape[0]
    check_declared("its observations", (rows,))
    if ends[-1] != rows or (np.diff(ends, prepend=0) < 0).any():
        raise UnderstudyError(f"'{_ENDS}' should rise to its {rows} rows, but ends at {ends[-1]}")
    selection.parts["episode"] = {"": _ENDS}
    arrays[_ENDS] = np.searchsorted(ends, np.arange(rows), side="right")
    return read_rows(arrays, selection, "zarr")
