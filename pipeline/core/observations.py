"""Dict observations as flat rows, in a recorded order."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import UnderstudyError
from .names import canonical, split_unit, without_role

_NUMBERED = re.compile(r"(?i)(?:observations?|obs|states?|s)[\W_]*(\d+)\W?")


def _part(observation: Any, key: str) -> Any:
    """Look up a part. `arm/angles` is a nested key, and `_index_0` is a tuple's first entry."""
    if isinstance(observation, Mapping) and key in observation:
        return observation[key]
    try:
        for name in key.split("/"):
            is_entry = isinstance(observation, tuple)
            observation = observation[int(name.removeprefix("_index_")) if is_entry else name]
    except (LookupError, ValueError):
        raise UnderstudyError(f"the observation lacks '{key}'") from None
    return observation


def flatten_observation(
    observation: Any, parts: Mapping[str, int], dtype: type = np.float32
) -> NDArray[Any]:
    values = [_part(observation, key) for key in parts] if parts else [observation]
    return np.concatenate([np.asarray(value, dtype).reshape(-1) for value in values])


def rows_by_name(observation: Any, parts: Mapping[str, int]) -> NDArray[np.float64]:
    """Like `flatten_observation`, but each part may hold N rows, and must have its own width."""
    values = {key: np.asarray(_part(observation, key), float) for key in parts}
    # One leading dimension is N, unless all the parts together make just one observation.
    is_one = all(x.size == parts[key] for key, x in values.items())
    count = 1 if is_one else len(np.atleast_1d(next(iter(values.values()))))
    for key, x in values.items():
        if x.size != count * parts[key] or not (is_one or x.shape[:1] == (count,)):
            raise UnderstudyError(
                f"'{key}' must have {parts[key]} values in each observation; its shape is {x.shape}"
            )
    rows = np.hstack([x.reshape(count, -1) for x in values.values()])
    return rows[0] if is_one else rows


def table_by_name(table: Any, parts: Mapping[str, int]) -> NDArray[np.float64]:
    """Take the observation's columns from a DataFrame or a Series, and ignore any others."""
    labels = [str(x) for x in table.keys()]  # noqa: SIM118
    if all(map(str.isdigit, labels)) or (not parts and not any(map(_NUMBERED.fullmatch, labels))):
        return np.array(table, float)
    if not parts:
        numbered = {int(x[1]): i for i, x in enumerate(map(_NUMBERED.fullmatch, labels)) if x}
        places = [numbered[number] for number in sorted(numbered)]
    else:
        places = [_place(key, labels) for key in parts]
    columns = (
        np.array(table.iloc[place] if table.ndim == 1 else table.iloc[:, place].tolist(), float)
        for place in places
    )
    return np.hstack([x.reshape(*table.shape[:-1], -1) for x in columns])


def _place(key: str, labels: list[str]) -> int:
    name, unit = split_unit(key)
    found = [labels.index(key)] if key in labels else []
    found = found or [
        place
        for place, (own, own_unit) in enumerate(map(split_unit, labels))
        if canonical(name) in (canonical(own), canonical(without_role(own)))
        and own_unit in ("", unit or own_unit)
    ]
    if len(found) != 1:
        raise UnderstudyError(
            f"the observation needs one column '{key}'; it has {', '.join(labels)}"
        )
    return found[0]
