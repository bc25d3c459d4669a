"""What d3rlpy 2's `ReplayBuffer.dump` writes: `observations_3` is episode 3, and not a column."""

import re

import numpy as np

from ....core.errors import UnderstudyError
from ...assembly.arrays import Arrays
from ...assembly.episodic import read_episodes
from ...config import ColumnsConfig
from ...episodes import Episodes
from ...errors import unused_keys

# A second number counts the parts of an observation that is a tuple.
_KEY = re.compile(r"(observations|actions|rewards|terminated)_(\d+)(_\d+)?")


def is_d3rlpy(arrays: Arrays) -> bool:
    return "num_episodes" in arrays and "columns" in arrays


def read_d3rlpy(arrays: Arrays, columns: ColumnsConfig) -> Episodes:
    episodes: dict[int, dict[str, object]] = {}
    for match in filter(None, map(_KEY.fullmatch, arrays)):
        field, number, part = match.groups()
        name = f"{field}/_index{part}" if part else field
        episodes.setdefault(int(number), {})[name] = arrays[match[0]]
    if (count := int(np.asarray(arrays["num_episodes"]))) != len(episodes):
        raise UnderstudyError(f"'num_episodes' is {count}, but it has {len(episodes)} episodes")
    named = {f"episode {x}": episodes[x] for x in sorted(episodes)}
    found = read_episodes(named, "d3rlpy", columns)
    others = [x for x in arrays if not _KEY.fullmatch(x)]
    found.warnings.extend(unused_keys(others, ("columns", "num_episodes", "version")))
    return found
