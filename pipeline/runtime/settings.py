"""Each stage's share of the effective params, as a file that DVC hashes.

A stage thus reruns exactly when a value that it reads changes, whether the value comes from
params.yaml, a preset or a default, and it need not import the other stages' code to learn it.
"""

import hashlib
from pathlib import Path
from typing import Any

from ..core.errors import UnderstudyError
from ..core.files import write_record
from . import layout
from .params import Params

_COMPUTE = ("seed", "device", "threads")
STAGE_KEYS = {
    "collect": ("task", "seed", "threads", "collect"),
    "prepare": ("task", "seed", "data"),
    "ensemble": (*_COMPUTE, "ensemble"),
    "threshold": ("device", "threads", "threshold"),
    "warmstart": ("task", *_COMPUTE, "warmstart"),
    "optimize": ("task", *_COMPUTE, "reward", "optimize", "monitor"),
    "baselines": ("task", *_COMPUTE, "baselines"),
    "evaluate": ("task", "seed", "threads", "evaluate"),
}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _data_digest(role: str, text: str) -> str:
    path = layout.user_path(text)
    try:
        return _digest(path)
    except OSError as error:
        raise UnderstudyError(f"{layout.PARAMS}: data.{role}: {path}: {error.strerror}") from None


def _teacher_digests(task: str, roles: list[str]) -> dict[str, str]:
    folder = layout.TEACHERS / task
    if roles and not folder.is_dir():
        keys = " and ".join(f"data.{role}" for role in roles)
        raise UnderstudyError(
            f"{layout.PARAMS}: no teachers for {task} are in {layout.TEACHERS}. Give {keys} a "
            f"path, or train them: ./run dvc repro stages/teachers/dvc.yaml:ship@{task}"
        )
    return {path.name: _digest(path) for path in sorted(folder.glob("[!.]*"))} if roles else {}


def _check_device(device: str) -> None:
    if device == "cuda":
        import torch  # Only here: it takes seconds, and this runs before every `dvc repro`.

        if not torch.cuda.is_available():
            raise UnderstudyError(f"{layout.PARAMS}: device: is cuda, but PyTorch finds no GPU")


def write_settings(params: Params) -> None:
    _check_device(params.device)
    paths = {"offline": params.data.offline, "expert": params.data.expert}
    roles = [role for role, path in paths.items() if path is None]
    # Hashed here because DVC cannot depend on a path that may be null or outside a temporary copy.
    inputs: dict[str, dict[str, Any]] = {
        "prepare": {"sha256": {role: _data_digest(role, p) for role, p in paths.items() if p}},
        "collect": {"roles": roles, "sha256": _teacher_digests(params.task, roles)},
    }
    values = params.model_dump()
    write_record(layout.SETTINGS / "all.json", values)
    for stage, keys in STAGE_KEYS.items():
        settings = {key: values[key] for key in keys} | inputs.get(stage, {})
        write_record(layout.SETTINGS / f"{stage}.json", settings)
