"""The HDF5 files of ALOHA and of ManiSkill."""

from pathlib import Path

import h5py

from ....core.errors import UnderstudyError
from ....core.files import read_json
from ...config import ColumnsConfig
from ...episodes import Episodes
from ...tables.names import field_of
from ..arrays import NamedArrays
from ..episodic import EpisodeSource, read_episodes

_ALOHA_STATE = ("observations/qpos", "observations/qvel")
_CAMERAS = ("obs/sensor_", "obs/image", "obs/camera_param", "obs/pointcloud")


def is_aloha(arrays: NamedArrays) -> bool:
    names = set(arrays.names)
    ends = {"terminals", "timeouts", "dones", "starts", "episode", "step"} & set(
        map(field_of, names)
    )
    return {_ALOHA_STATE[0], "action"} <= names and not ends


def read_aloha(arrays: NamedArrays, columns: ColumnsConfig) -> Episodes:
    """Read the file's one episode. Effort is a measurement, and is read only if it is named."""
    # Compressed pictures are rows of bytes, which only their names tell from vectors.
    shown = arrays.hiding([x for x in arrays.names if x.startswith("observations/images")])
    usual = [x.partition("/")[2] for x in _ALOHA_STATE if x in shown.names]
    columns = columns.model_copy(update={"observations": columns.observations or usual})
    return read_episodes(lambda: [("its episode", shown)], "aloha", columns)


def is_maniskill(first: h5py.Group) -> bool:
    is_marked = "env_states" in first or {"obs", "success", "terminated"} <= set(first)
    return first.name.startswith("/traj_") and is_marked


def read_maniskill(path: Path, source: EpisodeSource, columns: ColumnsConfig) -> Episodes:
    """`terminated` means success there, and stays set, so only `fail` ends an episode early."""
    first = next(iter(source()))[1]
    cameras = [x for x in first.names if x.startswith(_CAMERAS)]
    names = first.without(cameras).names
    kept = {x: x for x in names if x not in ("terminated", "truncated", "fail")}
    kept |= {"terminated": "fail"}
    notes = []
    if not columns.observations and not any(x.partition("/")[0] == "obs" for x in names):
        states = {f"obs/{x}": x for x in names if x.startswith("env_states")}
        if not states:
            raise UnderstudyError("it has neither 'obs' nor 'env_states'")
        kept = {new: old for new, old in kept.items() if old not in states.values()} | states
        notes.append(
            "it has no 'obs', so the simulator's 'env_states' are the observations. ManiSkill's "
            "replay_trajectory with `-o state` adds what a policy would see"
        )
    about = read_json(beside) if (beside := path.with_suffix(".json")).is_file() else {}
    episodes = read_episodes(
        lambda: ((label, arrays.hiding(cameras).renamed(kept)) for label, arrays in source()),
        "maniskill",
        columns,
        about.get("env_info", {}).get("env_id"),
    )
    episodes.warnings.extend(notes)
    return episodes
