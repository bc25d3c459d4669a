"""What d3rlpy 2's `ReplayBuffer.dump` writes: `observations_3` is episode 3, and not a column."""

import re
from collections.abc import Iterator

import numpy as np

from ...columns import check_declared
from ...config import ColumnsConfig
from ...episodes import Episodes
from ...tables.names import unused_keys
from ..arrays import NamedArrays
from ..episodic import read_episodes

_KEYS = ("observations", "actions", "rewards", "terminated")


def is_d3rlpy(arrays: NamedArrays) -> bool:
    return "num_episodes" in arrays.names and "columns" in arrays.names


def read_d3rlpy(arrays: NamedArrays, columns: ColumnsConfig) -> Episodes:
    check_declared("num_episodes", (count := int(arrays.read("num_episodes")),), np.dtype(int))

    def episodes() -> Iterator[tuple[str, NamedArrays]]:
        for number in range(count):
            names, part = {key: f"{key}_{number}" for key in _KEYS}, 0
            # The observation is a tuple.
            while (name := f"observations_{number}_{part}") in arrays.names:
                names[f"observations/_index_{part}"], part = name, part + 1
            yield f"episode {number}", arrays.renamed(names)

    own = rf"({'|'.join(_KEYS)})(_\d+)+|columns|num_episodes|version"
    found = read_episodes(episodes, "d3rlpy", columns)
    found.warnings.extend(unused_keys([x for x in arrays.names if not re.fullmatch(own, x)], ()))
    return found
