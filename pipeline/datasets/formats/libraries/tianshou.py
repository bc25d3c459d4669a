"""What Tianshou's `save_hdf5` writes: a ring for each environment, which may be partly empty."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from ....core.errors import UnderstudyError
from ...assembly.arrays import Arrays, LazyArray
from ...assembly.columns import check_declared
from ...assembly.rows import read_arrays
from ...config import ColumnsConfig
from ...episodes import Array, Episodes
from ...join import join


def is_tianshou(arrays: Arrays) -> bool:
    return {"_indices", "last_index"} <= set(arrays)


def _rings(arrays: Arrays, about: Mapping[str, Any], size: int) -> list[Array]:
    """List each ring's filled rows, from the oldest to the newest."""
    spans = [(0, about.get("_size", 0), about.get("_insertion_idx", about.get("_index")))]
    if "_lengths" in arrays:
        first, count, last = (np.asarray(arrays[x]) for x in ("_offset", "_lengths", "last_index"))
        spans = list(zip(first, count, last + 1 - first, strict=True))
    if not 0 < sum(length for _, length, _ in spans) <= size:
        raise UnderstudyError("this Tianshou buffer is empty, or counts more steps than it holds")
    return [offset + np.roll(np.arange(length), -oldest) for offset, length, oldest in spans]


def read_tianshou(arrays: Arrays, about: Mapping[str, Any], columns: ColumnsConfig) -> Episodes:
    check_declared("_indices", size := arrays["_indices"].shape)
    steps = {k.removeprefix("_meta/"): x for k, x in arrays.items() if k.startswith("_meta/")}
    read, rings = cache(np.asarray), {}  # All rings share the arrays, so each is read once.

    def part(x: LazyArray, rows: Array) -> LazyArray | None:
        if x.shape[:1] != size:  # An array of objects is stored as the bytes of a pickle.
            return None
        return LazyArray(lambda: ((len(rows), *x.shape[1:]), x.dtype), lambda: read(x)[rows])

    for number, rows in enumerate(_rings(arrays, about, size[0])):
        if len(rows):
            ring = read_arrays({k: part(x, rows) for k, x in steps.items()}, "tianshou", columns)
            ring.whole[0] &= rows[0] <= rows[-1]  # Otherwise its start has been overwritten.
            rings[f"buffer {number}"] = ring
    episodes = join(rings)
    if (episodes.actions % 1).any():
        episodes.warnings.append(
            "Tianshou's collector stores actions before a policy's `action_scaling`. "
            "If that was on, they run from -1 to 1, and are not what the system was given"
        )
    return episodes
