"""Each stage's share of the effective params, as a file that DVC hashes.

A stage thus reruns exactly when a value that it reads changes, whether the value comes from
params.yaml, a preset or a default, and it need not import the other stages' code to learn it.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from ..core.config import as_list
from ..core.errors import UnderstudyError, blaming
from ..core.files import write_record
from ..core.references import source_files
from ..datasets.sources import find_sources
from ..envs.config import preset_named
from . import layout
from .digests import file_digest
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
# Not among the keys above, which dvc.yaml declares: a params.yaml need not have this section.
_NEED_SYSTEM = ("collect", "prepare", "optimize", "evaluate")
ADAPTED = ("warmstart", "optimize")


def _only(keys: tuple[str, ...], values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: x for key, x in values.items() if key in keys}


def data_digest(role: str, given: str | list[str]) -> str:
    """One file's SHA-256, or that of several files' names and digests."""
    with blaming(f"{layout.PARAMS}: data.{role}"):
        files = [
            x for source in find_sources(as_list(given), layout.workspace()) for x in source.files
        ]
        try:
            digests = [file_digest(file) for file in files]
        except OSError as error:
            raise UnderstudyError(f"{error.filename}: {error.strerror}") from None
    listed = "".join(f"{x}  {file.name}\n" for x, file in zip(digests, files, strict=True))
    return digests[0] if len(files) == 1 else hashlib.sha256(listed.encode()).hexdigest()


def teacher_digests(params: Params, roles: list[str]) -> dict[str, str]:
    if not roles:
        return {}
    task, keys = preset_named(params.task), " and ".join(f"data.{role}" for role in roles)
    if not task or not params.has_simulator:
        lack = f"no teachers for {params.task}" if params.has_simulator else "no simulator"
        raise UnderstudyError(f"{layout.PARAMS}: with {lack} to make data, give {keys} a path")
    if not (folder := layout.TEACHERS / task).is_dir():
        raise UnderstudyError(
            f"{layout.PARAMS}: no teachers for {task} are in {layout.TEACHERS}. Give {keys} a "
            f"path, or train them: ./run dvc repro stages/teachers/dvc.yaml:ship@{task}"
        )
    return {path.name: file_digest(path) for path in sorted(folder.glob("[!.]*"))}


def code_digests(params: Params) -> dict[str, str]:
    references = [x for x in (params.task, params.system.terminated) if x and ":" in x]
    return {str(file): file_digest(file) for x in references for file in source_files(x)}


def check_device(device: str) -> None:
    if device == "cuda":
        import torch  # Only here: it takes seconds, and this runs before every `dvc repro`.

        if not torch.cuda.is_available():
            raise UnderstudyError(f"{layout.PARAMS}: device: is cuda, but PyTorch finds no GPU")


def stage_settings(params: Params, adaptations: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    check_device(params.device)
    paths = {"offline": params.data.offline, "expert": params.data.expert}
    roles = [role for role, path in paths.items() if path is None]
    # Hashed here because DVC cannot depend on a path that may be null or outside a temporary copy.
    inputs: dict[str, dict[str, Any]] = {
        "prepare": {"sha256": {role: data_digest(role, p) for role, p in paths.items() if p}},
        "collect": {"roles": roles, "sha256": teacher_digests(params, roles)},
    }
    for stage in ADAPTED:
        own = {trait: _only(STAGE_KEYS[stage], changes) for trait, changes in adaptations.items()}
        inputs[stage] = {"adaptations": {trait: x for trait, x in own.items() if x}}
    values = params.model_dump()
    system = {"system": values["system"], "code": code_digests(params)}
    return {
        stage: {key: values[key] for key in keys}
        | inputs.get(stage, {})
        | (system if stage in _NEED_SYSTEM else {})
        for stage, keys in STAGE_KEYS.items()
    }


def write_settings(params: Params, adaptations: Mapping[str, Any] | None = None) -> None:
    shares = stage_settings(params, adaptations or {})
    for name, settings in ({"all": params.model_dump()} | shares).items():
        write_record(layout.SETTINGS / f"{name}.json", settings)
