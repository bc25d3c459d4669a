"""Digests of the data and the user's code that params name.

They go into the settings, because DVC cannot depend on a path that may be null or outside a copy.
"""

import hashlib
from pathlib import Path

from ...core.config import as_list
from ...core.errors import UnderstudyError, blaming
from ...core.references import source_files
from ...datasets.sources import find_sources
from ...envs.config import preset_named
from ...project import layout
from ...project.digests import file_digest
from ..params import Params
from ..stage import Inputs

_PROJECT = Inputs()


def input_files(given: str | list[str]) -> dict[str, str]:
    """Return the SHA-256 of each file behind these paths, by its path from the workspace."""
    root = layout.workspace()
    files = (x for source in find_sources(as_list(given), root) for x in source.files)
    try:
        return {
            str(x.relative_to(root) if x.is_relative_to(root) else x): file_digest(x) for x in files
        }
    except OSError as error:
        raise UnderstudyError(f"{error.filename}: {error.strerror}") from None


def data_digest(role: str, given: str | list[str], inputs: Inputs = _PROJECT) -> str:
    """Return one file's SHA-256, or that of several files' names and digests."""
    if episodes := inputs.in_memory.get(role):
        arrays = (x for x in vars(episodes).values() if hasattr(x, "tobytes"))
        each = b"".join(hashlib.sha256(x.tobytes()).digest() for x in arrays)
        return hashlib.sha256(each).hexdigest()
    with blaming(f"{layout.PARAMS}: data.{role}"):
        digests = input_files(given)
    if len(digests) == 1:
        return next(iter(digests.values()))
    listed = "".join(f"{x}  {Path(file).name}\n" for file, x in digests.items())
    return hashlib.sha256(listed.encode()).hexdigest()


def teacher_digests(params: Params, roles: list[str], inputs: Inputs = _PROJECT) -> dict[str, str]:
    if not roles:
        return {}
    task, keys = preset_named(params.task), " and ".join(f"data.{role}" for role in roles)
    if not task or not params.has_simulator:
        instead = ", or with MILO state a goal" if roles == ["expert"] else ""
        lack = f"no teachers for {params.task}" if params.has_simulator else "no simulator"
        raise UnderstudyError(
            f"{layout.PARAMS}: with {lack} to make data, give {keys} a path{instead}"
        )
    if not (folder := inputs.teachers / task).is_dir():
        raise UnderstudyError(
            f"{layout.PARAMS}: no teachers for {task} are in {inputs.teachers}. Give {keys} a "
            f"path, or train them: ./run dvc repro stages/teachers/dvc.yaml:ship@{task}"
        )
    return {path.name: file_digest(path) for path in sorted(folder.glob("[!.]*"))}


def code_digests(params: Params) -> dict[str, str]:
    named = params.task, params.system.terminated, params.goal.function
    references = [x for x in named if x and ":" in x]
    return {str(file): file_digest(file) for x in references for file in source_files(x)}
