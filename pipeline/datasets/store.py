"""Understudy's own HDF5 files. docs/reference/storage.md describes them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

import h5py
import torch

from ..core.errors import UnderstudyError
from ..core.files import atomic_path, check_version
from ..core.task import Task
from ..core.types import Batch, Experience
from .episodes import EPISODES_FORMAT, HDF5_VERSION, ColumnSource, blocks

_D4RL_KEYS = {
    **{name: name for name in ("observations", "actions", "next_observations", "rewards")},
    **{"terminated": "terminals", "truncated": "timeouts"},
}
B = TypeVar("B", bound=Batch)


def _write(path: Path, columns: Mapping[str, ColumnSource], rows: int, **attributes: str) -> None:
    # Through a Python file, a full disk is a plain OSError; HDF5's own driver can crash on one.
    with atomic_path(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(attributes, version=HDF5_VERSION)
        for name, source in columns.items():
            first = source(slice(0, 1))
            dataset = file.create_dataset(name, (rows, *first.shape[1:]), first.dtype)
            for block in blocks(rows if first.size else 0):
                dataset[block] = source(block)


def write_episodes(path: Path, steps: Experience, env_id: str, **attributes: str) -> None:
    """Write whole episodes under D4RL's keys, so that its tools read the file too."""
    sources = {key: getattr(steps, name).numpy().__getitem__ for name, key in _D4RL_KEYS.items()}
    _write(path, sources, len(steps), format=EPISODES_FORMAT, env_id=env_id, **attributes)


def stored_actions(actions: torch.Tensor, task: Task) -> torch.Tensor:
    """Turn one-hot actions into the whole numbers that the simulator takes."""
    return actions if task.first_action is None else actions.argmax(-1) + task.first_action


def write_task_episodes(path: Path, steps: Experience, task: Task) -> None:
    """Write the task into the file too, so that it can be exported alone."""
    steps = replace(steps, actions=stored_actions(steps.actions, task))
    write_episodes(path, steps, task.env_id, task=json.dumps(task.record()))


def _read_task_episodes(path: Path) -> tuple[Experience, Task]:
    try:
        with path.open("rb") as raw, h5py.File(raw) as file:
            if str(file.attrs.get("format")) != EPISODES_FORMAT or "task" not in file.attrs:
                raise UnderstudyError(f"{path}: not a data set of the online pipeline")
            check_version(path, file.attrs.get("version"), HDF5_VERSION)
            task = Task.from_record(json.loads(file.attrs["task"]))
            steps = Experience(**{k: torch.from_numpy(file[x][()]) for k, x in _D4RL_KEYS.items()})
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise UnderstudyError(f"{path}: cannot be read ({error})") from None
    if task.first_action is not None:
        one_hot = torch.nn.functional.one_hot(steps.actions - task.first_action, task.action_size)
        steps = replace(steps, actions=one_hot.float())
    return steps, task


def read_task_episodes(paths: Sequence[Path]) -> tuple[Experience, Task]:
    """Read and join files that `write_task_episodes` wrote."""
    parts, tasks = zip(*map(_read_task_episodes, paths), strict=True)
    for path, task in zip(paths, tasks, strict=True):
        if task != tasks[0]:
            raise UnderstudyError(f"{path}: its task or `system` differs from that of {paths[0]}")
    return Experience.concatenate(parts), tasks[0]


def _format_name(kind: type[Batch]) -> str:
    return f"understudy.{kind.__name__.lower()}"


def write_batch(path: Path, kind: type[B], columns: Mapping[str, ColumnSource], rows: int) -> None:
    selected = {field.name: columns[field.name] for field in fields(kind)}
    _write(path, selected, rows, format=_format_name(kind))


def write_tensors(path: Path, batch: Batch) -> None:
    columns = {name: x.cpu().numpy().__getitem__ for name, x in batch.columns().items()}
    write_batch(path, type(batch), columns, len(batch))


def read_batch(path: Path, kind: type[B], device: torch.device | str = "cpu") -> B:
    try:
        with h5py.File(path) as file:
            if file.attrs.get("format") != _format_name(kind):
                raise UnderstudyError(f"{path}: not an {_format_name(kind)} file")
            check_version(path, file.attrs.get("version"), HDF5_VERSION)
            names = (field.name for field in fields(kind))
            return kind(**{name: torch.from_numpy(file[name][()]).to(device) for name in names})
    except (OSError, KeyError) as error:
        raise UnderstudyError(f"{path}: cannot be read ({error}); run `dvc repro`") from None
