"""Minari's metadata, and its data sets in Arrow files. The HDF5 ones need no library."""

import json
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ....core.errors import UnderstudyError
from ....core.files import read_json
from ...assembly.arrays import Arrays
from ...assembly.columns import check_declared
from ...assembly.episodic import read_episodes
from ...config import ColumnsConfig
from ...episodes import Episodes
from ...sources import MINARI_METADATA
from ..objects import named_arrays


def read_metadata(folder: Path) -> dict[str, Any]:
    path = folder / MINARI_METADATA
    metadata = read_json(path) if path.exists() else {}
    if not isinstance(metadata, dict):
        raise UnderstudyError(f"{MINARI_METADATA} does not hold Minari's metadata")
    if steps := metadata.get("total_steps"):
        check_declared(f"total_steps in {MINARI_METADATA}", (int(steps),))
    return metadata


def with_metadata(episodes: Episodes, metadata: Mapping[str, Any]) -> Episodes:
    """Add the task's id. Its spec names an entry point to import, so it is never built."""
    spec = json.loads(metadata.get("env_spec") or "{}")
    limit, longest = spec.get("max_episode_steps"), episodes.lengths.max()
    if limit and longest > limit:
        episodes.warnings.append(
            f"its metadata limits episodes to {limit} steps, but one has {longest}; "
            "the recorded episodes are kept as they are"
        )
    if (stated := metadata.get("total_episodes", 0)) > len(episodes.lengths):
        episodes.warnings.append(
            f"its metadata counts {stated} episodes, but it has {len(episodes.lengths)}"
        )
    return replace(episodes, env_id=spec.get("id"))


def read_minari_arrow(folder: Path, columns: ColumnsConfig) -> Episodes:
    metadata = read_metadata(folder)
    if metadata.get("data_format", "hdf5") == "hdf5":
        raise UnderstudyError("main_data.hdf5 is missing")
    if not {"observation_space", "action_space"} <= set(metadata):
        # Minari would import and run the entry point in the file to find them.
        raise UnderstudyError(f"{MINARI_METADATA} lacks observation_space or action_space")
    from minari.dataset.minari_storage import MinariStorage  # It is slow to import.
    from pyarrow.dataset import dataset  # HDF5 data sets need not wait for this import.

    storage = MinariStorage.read(folder)
    # Its own `get_episodes` also decodes the infos, and fails on those that are scalars.
    decode = import_module("minari.dataset._storages.arrow_storage")._decode_space
    spaces = {"observations": storage.observation_space, "actions": storage.action_space}
    flags = "rewards", "terminations", "truncations"

    def episode(number: int) -> Arrays:
        ignored = ["_", ".", MINARI_METADATA]
        files = dataset(folder / str(number), format=storage.FORMAT, ignore_prefixes=ignored)
        table, fields = files.to_table([*spaces, *flags]), {}
        for name in table.column_names:
            # All but the observations are padded by one row.
            rows = table[name].combine_chunks()[: len(table) - (name != "observations")]
            if name in spaces:
                fields[name] = decode(spaces[name], rows, jpeg_encoding=storage._jpeg_encoding)
            else:
                fields[name] = np.asarray(rows)
        return named_arrays(fields, columns)

    episodes = {f"episode_{x}": episode(x) for x in range(storage.total_episodes)}
    return with_metadata(read_episodes(episodes, "minari", columns), metadata)
