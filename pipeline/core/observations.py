"""Dict observations as flat rows, in a recorded order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import UnderstudyError


def _part(observation: Any, key: str) -> Any:
    """`arm/angles` is a key inside a key, and `_index_0` is a tuple's first entry."""
    if isinstance(observation, Mapping) and key in observation:
        return observation[key]
    try:
        for name in key.split("/"):
            is_entry = isinstance(observation, tuple)
            observation = observation[int(name.removeprefix("_index_")) if is_entry else name]
    except (LookupError, ValueError):
        raise UnderstudyError(f"the observation lacks '{key}'") from None
    return observation


def flatten_observation(observation: Any, parts: Mapping[str, int]) -> NDArray[np.float32]:
    values = [_part(observation, key) for key in parts] if parts else [observation]
    return np.concatenate([np.asarray(value, np.float32).reshape(-1) for value in values])
