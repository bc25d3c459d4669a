"""The user's own code, named in params as `module:name` or `path/to/file.py:name`."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import UnderstudyError

_GIVEN: dict[str, Callable[..., Any]] = {}


def _locate(reference: str) -> tuple[Path, str]:
    """Return the folder to import from, and the module's name there."""
    module = reference.rpartition(":")[0]
    if module.endswith(".py"):
        path = Path(module).expanduser()
        return path.parent, path.stem
    return Path(), module


def source_files(reference: str) -> list[Path]:
    """List the files of the module or its package. An installed module has none."""
    folder, module = _locate(reference)
    top = folder / module.partition(".")[0]
    return sorted(top.rglob("*.py")) if top.is_dir() else list(folder.glob(f"{top.name}.py"))


def import_module(reference: str) -> ModuleType:
    folder, module = _locate(reference)
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
    try:
        return importlib.import_module(module)
    except Exception as error:  # It is the user's code, which may raise anything.
        is_absent = isinstance(error, ModuleNotFoundError) and module.startswith(str(error.name))
        hint = ". A temporary or queued experiment sees a file only after `git add`" * is_absent
        raise UnderstudyError(f"{reference}: cannot be imported: {error!r}{hint}") from None


def reference_to(function: Callable[..., Any]) -> str:
    """Name a function as text for params. This process can resolve it even without a file."""
    name = getattr(function, "__qualname__", type(function).__name__)
    reference = f"{function.__module__}:{name}"
    while _GIVEN.setdefault(reference, function) is not function:
        reference += "'"  # Lambdas share their name.
    return reference


def resolve(reference: str) -> Any:
    if reference in _GIVEN:
        return _GIVEN[reference]
    module, name = import_module(reference), reference.rpartition(":")[2]
    if not callable(found := getattr(module, name, None)):
        raise UnderstudyError(f"{reference}: {module.__name__} has no function or class {name}")
    return found
