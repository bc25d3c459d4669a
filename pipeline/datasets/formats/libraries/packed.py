"""Layouts that pack all episodes into shared arrays, with a list of where each one is."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from ....core.errors import UnderstudyError
from ...columns import as_vector, check_declared
from ...config import ColumnsConfig
from ...episodes import Array, Episodes
from ..arrays import NamedArrays
from ..episodic import read_episodes

_GAIL_HDF5 = {"states": "obs_B_T_Do", "actions": "a_B_T_Da", "rewards": "r_B_T", "lengths": "len_B"}
# Its `terminal` is set at a time limit too, and its `infos` are pickled.
IMITATION_EXTRAS = ("terminal", "infos")


def _sliced(arrays: dict[str, Array], unused: Collection[str]) -> NamedArrays:
    return NamedArrays(arrays, arrays.__getitem__, hidden=unused)


def is_padded(arrays: NamedArrays) -> bool:
    if "len_B" in arrays.names:
        return True
    return {"states", "lengths"} <= set(arrays.names) and len(arrays.describe("states")[0]) == 3


def read_padded(arrays: NamedArrays) -> Episodes:
    """Read GAIL's (episode, time, ...) arrays, which are padded past each episode's length."""
    unused = arrays.without(
        list(_GAIL_HDF5.values() if "len_B" in arrays.names else _GAIL_HDF5)
    ).names
    if "len_B" in arrays.names:
        arrays = arrays.renamed(_GAIL_HDF5)
    names = [name for name in ("states", "actions", "rewards") if name in arrays.names]
    for name in names:
        shape, dtype = arrays.describe(name)
        if len(shape) < 2 or shape[:2] != arrays.describe(names[0])[0][:2]:
            raise UnderstudyError(
                f"'{name}' has the shape {shape}; expected (episodes, steps, ...)"
            )
        check_declared(name, (shape[0] * shape[1], *shape[2:]), dtype)
    padded = {name: arrays.read(name) for name in names}
    count, longest = padded[names[0]].shape[:2]
    check_declared("lengths", *arrays.describe("lengths"))
    lengths = as_vector(arrays.required("lengths"), count)
    if ((lengths < 0) | (lengths > longest) | (lengths % 1 != 0)).any():
        raise UnderstudyError(f"'lengths' must be whole numbers from 0 to {longest}")

    def episodes() -> Iterator[tuple[str, NamedArrays]]:
        for i, length in enumerate(lengths.astype(int)):
            yield (
                f"episode {i}",
                _sliced({name: x[i, :length] for name, x in padded.items()}, unused),
            )

    return read_episodes(episodes, "gail", ColumnsConfig())


def read_imitation(arrays: NamedArrays) -> Episodes:
    """`indices` cuts the actions. An extra observation per episode shifts the cuts in `obs`."""
    names = [name for name in ("obs", "acts", "rews") if name != "rews" or name in arrays.names]
    for name in (*names, "indices"):
        shape, dtype = arrays.describe(name)
        if name != "indices" or shape != (0,):
            check_declared(name, shape, dtype)
    unused = arrays.without([*names, "indices", *IMITATION_EXTRAS]).names
    packed = {name: arrays.read(name) for name in names}
    edges = np.array([0, *arrays.read("indices").reshape(-1), len(packed["acts"])], int)
    if (np.diff(edges) <= 0).any():
        raise UnderstudyError(
            f"'indices' must rise, and stay below {edges[-1]}, the number of acts"
        )
    for name, values in packed.items():
        if len(values) != (expected := edges[-1] + (len(edges) - 1) * (name == "obs")):
            raise UnderstudyError(f"'{name}' has {len(values)} rows; 'indices' implies {expected}")

    def episodes() -> Iterator[tuple[str, NamedArrays]]:
        for i, (start, stop) in enumerate(pairwise(edges)):
            episode = {name: values[start:stop] for name, values in packed.items()}
            yield (
                f"episode {i}",
                _sliced(episode | {"obs": packed["obs"][start + i : stop + i + 1]}, unused),
            )

    return read_episodes(episodes, "imitation", ColumnsConfig())
