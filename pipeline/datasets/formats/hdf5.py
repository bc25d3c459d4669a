"""HDF5 files: flat ones, and those with a group per episode."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from ...core.errors import UnderstudyError
from ...core.files import check_version
from ..assembly.arrays import Arrays, Header, LazyArray, without
from ..assembly.episodic import read_episodes
from ..assembly.names import field_of, natural_order
from ..assembly.rows import read_arrays
from ..config import DataConfig
from ..episodes import EPISODES_FORMAT, HDF5_VERSION, Array, Episodes
from ..errors import listing, unused_keys
from .libraries.d3rlpy import is_d3rlpy, read_d3rlpy
from .libraries.minari_sets import read_metadata, with_metadata
from .libraries.packed import is_padded, read_padded
from .libraries.robots import is_aloha, is_maniskill, read_aloha, read_maniskill
from .libraries.tianshou import is_tianshou, read_tianshou

is_hdf5 = h5py.is_hdf5


def _holds_jpegs(dataset: h5py.Dataset) -> bool:
    """Tell whether each row is a JPEG, as in Minari. Equally long ones would pass for vectors."""
    is_uneven = dataset.ndim == 1 and h5py.check_vlen_dtype(dataset.dtype) == np.uint8
    is_even = dataset.ndim == 2 and dataset.dtype == np.uint8
    if not (is_uneven or is_even) or not len(dataset):
        return False
    return bytes(dataset[0, :3] if is_even else dataset[0][:3]) == b"\xff\xd8\xff"


def _decoded(jpeg: Array) -> Array:
    return np.asarray(Image.open(io.BytesIO(jpeg.tobytes())))


def _lazy(group: h5py.Group, name: str) -> LazyArray:
    """Open the array anew at each use, since an open one keeps a cache of its chunks."""

    def header() -> Header:
        if _holds_jpegs(dataset := group[name]):
            return (len(dataset), *_decoded(dataset[0]).shape), np.dtype(np.uint8)
        return dataset.shape or (), dataset.dtype

    def read() -> Array:
        if _holds_jpegs(dataset := group[name]):
            return np.stack([_decoded(row) for row in dataset])
        return np.asarray(dataset)

    return LazyArray(header, read)


def _arrays(group: h5py.Group) -> Arrays:
    """Return every array below the group, by its path."""
    names: list[str] = []
    group.visit(names.append)
    # A visit meets an array only under one of its names, and skips links.
    names += group
    return {x: _lazy(group, x) for x in names if isinstance(group.get(x), h5py.Dataset)}


def _numbered(group: h5py.Group) -> list[str]:
    """List groups such as `episode_0` or `demo_12`, in numeric order."""
    names = sorted((x for x in group if re.fullmatch(r"[A-Za-z_-]*\d+", x)), key=natural_order)
    return [x for x in names if group.get(x, getclass=True) is h5py.Group]


def _read_robomimic(file: h5py.File, config: DataConfig) -> Episodes:
    data, notes = file["data"], []
    demos, masks = _numbered(data), list(file.get("mask", ()))
    if config.mask in masks:
        wanted = set(file["mask"][config.mask].asstr()[()])
        if absent := wanted.difference(demos):
            raise UnderstudyError(f"mask/{config.mask} lists {listing(absent)}, which it lacks")
        notes.append(
            f"the {len(wanted)} of {len(demos)} demonstrations in mask/{config.mask} are used; "
            "data.mask: null takes all"
        )
        demos = [demo for demo in demos if demo in wanted]
    elif config.mask not in (None, DataConfig().mask):
        raise UnderstudyError(f"data.mask is {config.mask}, but its masks are: {listing(masks)}")
    if demos and "obs" not in data[demos[0]]:
        raise UnderstudyError(
            f"{demos[0]} has no 'obs'. 'states' is the simulator's state, not the observation: "
            "extract observations with robomimic's dataset_states_to_obs.py"
        )
    env_id = json.loads(data.attrs.get("env_args", "{}")).get("env_name")
    # `dones` means success, and can be set for many steps.
    named = {x: without(_arrays(data[x]), ("states", "dones")) for x in demos}
    episodes = read_episodes(named, "robomimic", config.columns, env_id)
    last = episodes.last_rows
    if (episodes.next_observations(last) == episodes.observations[last]).all():
        # Its converter from D4RL repeats each episode's last observation.
        episodes.has_successor[last] = False
    episodes.warnings.extend(notes)
    return episodes


def _read_groups(parent: h5py.Group, groups: list[str], path: Path, config: DataConfig) -> Episodes:
    first = parent[groups[0]]
    if first.name.startswith("/data/demo_") and "observations" not in first:
        return _read_robomimic(parent.file, config)
    named = {x: _arrays(parent[x]) for x in groups}
    if is_maniskill(first):
        return read_maniskill(path, named, config.columns)
    if "episode_" not in groups[0] or "terminations" not in first:
        return read_episodes(named, "hdf5_episodes", config.columns)
    # Up to Minari 0.4, the metadata sat in the file's attributes.
    metadata = dict(parent.attrs) | read_metadata(path.parent)
    return with_metadata(read_episodes(named, "minari", config.columns), metadata)


def read_hdf5(path: Path, config: DataConfig) -> Episodes:
    with h5py.File(path) as file:
        if str(file.attrs.get("format")) == EPISODES_FORMAT:
            check_version(path, file.attrs.get("version"), HDF5_VERSION)
            episodes = read_arrays(_arrays(file), "understudy", config.columns)
            return replace(episodes, env_id=file.attrs.get("env_id"))
        is_nested = isinstance(file.get("data"), h5py.Group) and _numbered(file["data"])
        parent = file["data"] if is_nested else file
        if "observations" not in map(field_of, parent) and (groups := _numbered(parent)):
            episodes = _read_groups(parent, groups, path, config)
            if len({name.rstrip("0123456789") for name in groups}) > 1:
                episodes.warnings.append(
                    f"each of these is taken for an episode: {listing(groups)}"
                )
            beside = [x for x in file if x not in ("data", "mask")] if is_nested else []
            episodes.warnings.extend(unused_keys([*parent, *beside], groups))
            return episodes
        arrays = _arrays(file)
        if is_tianshou(arrays):
            return read_tianshou(arrays, file.attrs, config.columns)
        if is_d3rlpy(arrays):
            return read_d3rlpy(arrays, config.columns)
        if is_aloha(arrays):
            return read_aloha(arrays, config.columns)
        if is_padded(arrays):
            return read_padded(arrays)
        return read_arrays(arrays, "d4rl", config.columns)
