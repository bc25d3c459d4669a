"""Understudy's own HDF5 files. docs/formats.md describes them."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TypeVar

import h5py
import torch

from ..core.errors import UnderstudyError
from ..core.files import atomic_path, check_version
from ..core.types import Batch, Step
from .columns import blocks
from .episodes import Array

HDF5_VERSION = 1
EPISODES_FORMAT = "understudy.episodes"
B = TypeVar("B", bound=Batch)
# Gives a column's values for some rows, so that a large selection is never copied whole.
ColumnSource = Callable[[slice], Array]


def _write(path: Path, columns: Mapping[str, ColumnSource], rows: int, **attributes: str) -> None:
    # Through a Python file, a full disk is a plain OSError; HDF5's own driver can crash on one.
    with atomic_path(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(attributes, version=HDF5_VERSION)
        for name, source in columns.items():
            first = source(slice(0, 1))
            dataset = file.create_dataset(name, (rows, *first.shape[1:]), first.dtype)
            for block in blocks(rows if first.size else 0):
                dataset[block] = source(block)


def write_episodes(path: Path, steps: Step, env_id: str) -> None:
    """Whole episodes, one after the other. The keys are D4RL's, so its tools read the file too."""
    columns = {
        "observations": steps.observations,
        "actions": steps.actions,
        "next_observations": steps.next_observations,
        "rewards": steps.rewards,
        "terminals": steps.terminated,
        "timeouts": steps.truncated,
    }
    sources = {name: column.numpy().__getitem__ for name, column in columns.items()}
    _write(path, sources, len(steps), format=EPISODES_FORMAT, env_id=env_id)


def _format_name(kind: type[Batch]) -> str:
    return f"understudy.{kind.__name__.lower()}"


def write_batch(path: Path, kind: type[B], columns: Mapping[str, ColumnSource], rows: int) -> None:
    selected = {field.name: columns[field.name] for field in fields(kind)}
    _write(path, selected, rows, format=_format_name(kind))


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
