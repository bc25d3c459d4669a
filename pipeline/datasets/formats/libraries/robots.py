"""The HDF5 files of ALOHA and of ManiSkill."""

from collections.abc import Mapping
from pathlib import Path

import h5py

from ....core.errors import UnderstudyError
from ....core.files import read_json
from ...assembly.arrays import Arrays, without
from ...assembly.episodic import read_episodes
from ...assembly.names import FLAGS, field_of
from ...config import ColumnsConfig
from ...episodes import Episodes

_ALOHA_STATE = ("observations/qpos", "observations/qvel")
_CAMERAS = ("obs/sensor_", "obs/image", "obs/camera_param", "obs/pointcloud")


def is_aloha(arrays: Arrays) -> bool:
    marks_episodes = any(field_of(x) in (*FLAGS, "episode", "step") for x in arrays)
    return {_ALOHA_STATE[0], "action"} <= set(arrays) and not marks_episodes


def read_aloha(arrays: Arrays, columns: ColumnsConfig) -> Episodes:
    """Read the file's one episode. Effort is a measurement, and is read only if it is named."""
    # Compressed pictures are rows of bytes, which only their names tell from vectors.
    shown = {k: None if k.startswith("observations/images") else x for k, x in arrays.items()}
    usual = [x.partition("/")[2] for x in _ALOHA_STATE if x in arrays]
    columns = columns.model_copy(update={"observations": columns.observations or usual})
    return read_episodes({"its episode": shown}, "aloha", columns)


def is_maniskill(first: h5py.Group) -> bool:
    is_marked = "env_states" in first or {"obs", "success", "terminated"} <= set(first)
    return first.name.startswith("/traj_") and is_marked


def read_maniskill(path: Path, episodes: Mapping[str, Arrays], columns: ColumnsConfig) -> Episodes:
    """Read its episodes. `terminated` means success there, so only `fail` ends one early."""
    names = [x for x in next(iter(episodes.values())) if not x.startswith(_CAMERAS)]
    states = {}
    if not columns.observations and not any(x.partition("/")[0] == "obs" for x in names):
        states = {x: f"obs/{x}" for x in names if x.startswith("env_states")}
        if not states:
            raise UnderstudyError("it has neither 'obs' nor 'env_states'")
    new_names = states | {"fail": "terminated"}

    def renamed(arrays: Arrays) -> Arrays:
        kept = without(arrays, ("terminated", "truncated")).items()
        return {new_names.get(k, k): None if k.startswith(_CAMERAS) else x for k, x in kept}

    about = read_json(beside) if (beside := path.with_suffix(".json")).is_file() else {}
    named = {label: renamed(x) for label, x in episodes.items()}
    found = read_episodes(named, "maniskill", columns, about.get("env_info", {}).get("env_id"))
    if states:
        found.warnings.append(
            "it has no 'obs', so the simulator's 'env_states' are the observations. ManiSkill's "
            "replay_trajectory with `-o state` adds what a policy would see"
        )
    return found
