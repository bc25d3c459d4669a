"""Layouts that pack all episodes into shared arrays, with a list of where each one is."""

from itertools import pairwise

import numpy as np

from ....core.errors import UnderstudyError
from ...assembly.arrays import Arrays, column, without
from ...assembly.columns import as_vector, check_declared
from ...assembly.episodic import read_episodes
from ...config import ColumnsConfig
from ...episodes import Episodes

_GAIL_HDF5 = {"obs_B_T_Do": "states", "a_B_T_Da": "actions", "r_B_T": "rewards", "len_B": "lengths"}
# Its `terminal` is set at a time limit too, and its `infos` are pickled.
IMITATION_EXTRAS = ("terminal", "infos")


def is_padded(arrays: Arrays) -> bool:
    has_lengths = {"states", "lengths"} <= set(arrays)
    return "len_B" in arrays or (has_lengths and len(arrays["states"].shape) == 3)


def read_padded(arrays: Arrays) -> Episodes:
    """Read GAIL's (episode, time, ...) arrays, which are padded past each episode's length."""
    arrays = {_GAIL_HDF5.get(name, name): x for name, x in arrays.items()}
    names = [name for name in ("states", "actions", "rewards") if name in arrays]
    for name in names:
        if len(shape := arrays[name].shape) < 2 or shape[:2] != arrays[names[0]].shape[:2]:
            raise UnderstudyError(f"'{name}' has the shape {shape}, not (episodes, steps, ...)")
        check_declared(name, (shape[0] * shape[1], *shape[2:]), arrays[name].dtype)
    padded = {name: np.asarray(arrays[name]) for name in names}
    count, longest = padded[names[0]].shape[:2]
    check_declared("lengths", arrays["lengths"].shape)
    lengths = as_vector(column(arrays, "lengths"), count)
    if ((lengths < 0) | (lengths > longest) | (lengths % 1 != 0)).any():
        raise UnderstudyError(f"'lengths' must be whole numbers from 0 to {longest}")
    unused = dict.fromkeys(without(arrays, _GAIL_HDF5.values()))
    episodes = {
        f"episode {i}": {name: x[i, :length] for name, x in padded.items()} | unused
        for i, length in enumerate(lengths.astype(int))
    }
    return read_episodes(episodes, "gail", ColumnsConfig())


def read_imitation(arrays: Arrays) -> Episodes:
    """Read imitation's .npz. `indices` cuts the actions, and each episode has one more `obs`."""
    names = [name for name in ("obs", "acts", "rews") if name in arrays]
    for name in (*names, "indices"):
        if name != "indices" or arrays[name].shape != (0,):
            check_declared(name, arrays[name].shape, arrays[name].dtype)
    packed = {name: np.asarray(arrays[name]) for name in names}
    edges = np.array([0, *np.ravel(arrays["indices"]), len(packed["acts"])], int)
    if (np.diff(edges) <= 0).any():
        raise UnderstudyError(f"'indices' must rise, and stay below the {edges[-1]} rows of 'acts'")
    for name, values in packed.items():
        if len(values) != (expected := edges[-1] + (len(edges) - 1) * (name == "obs")):
            raise UnderstudyError(f"'{name}' has {len(values)} rows; 'indices' implies {expected}")
    unused, episodes = dict.fromkeys(without(arrays, [*names, "indices", *IMITATION_EXTRAS])), {}
    for i, (start, stop) in enumerate(pairwise(edges)):
        own = {name: x[start:stop] for name, x in packed.items()}
        episodes[f"episode {i}"] = own | {"obs": packed["obs"][start + i : stop + i + 1]} | unused
    return read_episodes(episodes, "imitation", ColumnsConfig())
