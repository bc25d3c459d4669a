"""Episodes held as Python objects: lists of dicts, or one dict of arrays."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.config import as_list
from ...core.errors import UnderstudyError, blaming
from ..assembly.arrays import Arrays, Header, LazyArray, without
from ..assembly.columns import MAX_VALUES, MAX_WIDTH, check_nesting
from ..assembly.episodic import read_episodes
from ..assembly.names import field_of
from ..assembly.rows import read_arrays
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from .libraries.packed import is_padded, read_padded
from .unpickling import PickledArray

_MILO_FIELDS = ("observations", "actions", "next_observations", "rewards", "dones")


def _plain(value: Any) -> Any:
    if isinstance(value, PickledArray):
        return value.build()
    return value.detach().numpy() if hasattr(value, "detach") else value


def _leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Flatten dict observations, whether they are a dict of arrays or a list of dicts."""
    check_nesting(name, depth)
    value = _plain(value)
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        if any(not isinstance(step, Mapping) or step.keys() != value[0].keys() for step in value):
            raise UnderstudyError(f"the steps of '{name}' do not all have the same keys")
        value = {key: [step[key] for step in value] for key in value[0]}
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{name}/{key}", inner, depth + 1)
    else:
        yield name, value


def _header(name: str, value: Any) -> Header:
    """Read only first elements, since a few bytes of shared lists can declare terabytes."""
    shape: list[int] = []
    while isinstance(value := _plain(value), list | tuple) and value:
        shape.append(len(value))
        value = value[0]
        check_nesting(name, len(shape))
    return (*shape, *np.shape(value)), np.asarray(value).dtype


def _array(name: str, value: Any) -> Array:
    def build(item: Any, shape: tuple[int, ...]) -> Any:
        item = _plain(item)
        is_list = isinstance(item, list | tuple)
        if ((len(item), *shape[1:]) if is_list else np.shape(item)) != shape:
            raise UnderstudyError(f"the rows of '{name}' are not all of one length")
        return [build(inner, shape[1:]) for inner in item] if is_list else item

    shape = _header(name, value)[0]
    if math.prod(shape) > MAX_VALUES:
        raise UnderstudyError(f"'{name}' has the shape {shape}; the limit is {MAX_VALUES:,} values")
    return np.asarray(build(value, shape))


def named_arrays(content: Mapping[Any, Any], columns: ColumnsConfig) -> Arrays:
    """Flatten a dict's fields. Other entries, such as `infos`, are listed but never looked into."""
    entries = (x for names in columns.given().values() for x in as_list(names))
    mapped, arrays = {str(x).partition("/")[0] for x in entries}, {}
    for key, value in content.items():
        is_field = field_of(str(key)) or key in mapped
        for name, leaf in _leaves(str(key), value) if is_field else [(str(key), value)]:
            arrays[name] = LazyArray(partial(_header, name, leaf), partial(_array, name, leaf))
            if len(arrays) > MAX_WIDTH:
                raise UnderstudyError(f"it has more keys than the limit of {MAX_WIDTH:,}")
    return arrays


def _read_episode_list(items: Sequence[Any], layout: str, columns: ColumnsConfig) -> Episodes:
    episodes = {}
    for number, item in enumerate(items):
        with blaming(label := f"episode {number}"):
            if not isinstance(item, Mapping):
                raise UnderstudyError(f"expected a dict of arrays, not a {type(item).__name__}")
            if layout == "milo":
                fields = dict(zip(_MILO_FIELDS, _plain(item["episode"]), strict=True))
                item = without(item, ("episode", "ep_rew")) | fields
            episodes[label] = named_arrays(item, columns)
    return read_episodes(episodes, layout, columns)


def read_objects(content: object, layout: str, columns: ColumnsConfig) -> Episodes:
    content = _plain(content)
    if isinstance(content, Mapping):
        arrays = named_arrays(content, columns)
        return read_padded(arrays) if is_padded(arrays) else read_arrays(arrays, layout, columns)
    if not isinstance(content, list | tuple):
        raise UnderstudyError(
            f"it holds a {type(content).__name__}; expected a list of episodes or a dict of arrays"
        )
    first = content[0] if content and isinstance(content[0], Mapping) else {}
    if isinstance(_plain(first.get("episode")), list | tuple):
        episodes = _read_episode_list(content, "milo", columns)
        episodes.warnings.append(
            "MILO's own environments share their names with Gymnasium's, but step and observe "
            "differently: data from them does not fit a Gymnasium task, even at the same width"
        )
        return episodes
    episodes = _read_episode_list(content, layout, columns)
    if episodes.widths[0] == 1 and len(episodes.lengths) > 10 * episodes.lengths.max():
        episodes.warnings.append(
            f"each of its {len(content)} dicts is taken for an episode with one observation "
            "column. If they are single steps, save one dict of arrays instead"
        )
    if "timeouts" in map(field_of, map(str, first)):
        return episodes
    # CS285 and mjrl set their one flag at the time limit too.
    terminated = episodes.terminated.copy()
    terminated[episodes.last_rows[episodes.lengths == episodes.lengths.max()]] = False
    return replace(episodes, terminated=terminated)
