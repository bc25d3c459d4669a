"""What Tianshou's `save_hdf5` writes: a ring for each environment, which may be partly empty."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ....core.errors import UnderstudyError
from ...columns import check_declared
from ...config import ColumnsConfig
from ...episodes import Array, Episodes
from ...join import join
from ..arrays import Header, NamedArrays
from ..flat import read_d4rl


def is_tianshou(arrays: NamedArrays) -> bool:
    return {"_indices", "last_index"} <= set(arrays.names)


def _read_ring(steps: NamedArrays, rows: Array, columns: ColumnsConfig) -> Episodes:
    def header(name: str) -> Header:
        shape, dtype = steps.describe(name)
        return (len(rows), *shape[1:]), dtype

    ring = replace(steps, read=lambda name: steps.read(name)[rows], header=header)
    episodes = read_d4rl(ring, "tianshou", columns=columns)
    assert episodes.partial is not None
    episodes.partial[0] |= rows[0] > rows[-1]  # Its start has been overwritten.
    return episodes


def read_tianshou(
    arrays: NamedArrays, attributes: Mapping[str, Any], columns: ColumnsConfig
) -> Episodes:
    check_declared("_indices", size := arrays.describe("_indices")[0], np.dtype(int))
    names = {x.removeprefix("_meta/"): x for x in arrays.names if x.startswith("_meta/")}
    # Arrays of objects are stored as the bytes of a pickle.
    pickled = [key for key, x in names.items() if arrays.describe(x)[0][:1] != size]
    steps = arrays.renamed(names).hiding(pickled)
    steps = replace(steps, read=cache(steps.read))
    if "_lengths" in arrays.names:
        offsets, lengths = arrays.read("_offset"), arrays.read("_lengths")
        spans = list(zip(offsets, lengths, arrays.read("last_index") + 1 - offsets, strict=True))
    else:
        spans = [
            (0, attributes["_size"], attributes.get("_insertion_idx", attributes.get("_index")))
        ]
    if not 0 < sum(length for _, length, _ in spans) <= size[0]:
        raise UnderstudyError("this Tianshou buffer is empty, or counts more steps than it holds")
    episodes = join(
        {
            f"buffer {number}": _read_ring(steps, offset + np.roll(np.arange(n), -oldest), columns)
            for number, (offset, n, oldest) in enumerate(spans)
            if n
        }
    )
    if (episodes.actions % 1).any():
        episodes.warnings.append(
            "Tianshou's collector stores actions before a policy's `action_scaling`. "
            "If that was on, they run from -1 to 1, and are not what the system was given"
        )
    return episodes
