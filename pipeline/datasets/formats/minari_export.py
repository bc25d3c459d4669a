"""Episodes as a data set in Minari's own store."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import minari
import numpy as np

from ...core.errors import UnderstudyError
from ...core.task import Task
from ...core.types import Experience
from ..sources import MINARI_ID
from ..store import stored_actions


def write_minari(dataset_id: str, steps: Experience, task: Task, **description: Any) -> Path:
    """Write a data set. `description` has its `env`, `observation_space` and `action_space`."""
    if not MINARI_ID.fullmatch(dataset_id) or dataset_id.startswith("/"):
        raise UnderstudyError(f"{dataset_id}: a Minari id looks like hopper/medium-v0")
    if (folder := Path(minari.storage.get_dataset_path(dataset_id))).exists():
        raise UnderstudyError(f"{dataset_id} exists already, in {folder}: raise its version")
    ends = (steps.ended.nonzero()[:, 0] + 1).tolist()
    episodes = (steps[start:end] for start, end in zip([0, *ends], ends, strict=False))
    buffers = [
        minari.data_collector.EpisodeBuffer(
            observations=np.concatenate([x.observations.numpy(), x.next_observations[-1:].numpy()]),
            actions=stored_actions(x.actions, task).numpy(),
            rewards=x.rewards.numpy(),
            terminations=x.terminated.numpy(),
            truncations=x.truncated.numpy(),
        )
        for x in episodes
    ]
    try:
        # It warns of each missing piece of a publication's metadata, such as the author.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            minari.create_dataset_from_buffers(dataset_id, buffers, **description)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, ValueError):
            raise UnderstudyError(f"{dataset_id}: {error}") from None
        raise
    return folder
