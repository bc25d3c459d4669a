"""Large packages that only some commands need. Under `./run`, such a command installs them."""

import importlib
import os
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from .errors import UnderstudyError


def is_from_run() -> bool:
    """Tell whether `./run` made this environment, rather than the user."""
    return Path(sys.prefix, "installed").exists()


def _install(extra: str) -> None:
    environment = Path(sys.prefix)
    variables = os.environ | {"UNDERSTUDY_LOCK": environment.name.partition("-")[2]}
    command = ["bash", str(environment.parent / "run"), "--install", extra]
    if subprocess.run(command, env=variables, stdin=subprocess.DEVNULL).returncode:
        raise UnderstudyError(f"this needs the extra {extra}: ./run --install {extra}")
    importlib.invalidate_caches()


def import_extra(module: str, extra: str | None, advice: str) -> ModuleType:
    """Import a top-level module. `advice` says how to get it where `./run` cannot add `extra`."""
    if extra and is_from_run() and not find_spec(module):
        _install(extra)
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UnderstudyError(f"this needs the {error.name} package: {advice}") from None


def import_installed(package: str) -> ModuleType:
    """Import it even if a script of the user's has its name, since that script must never run."""
    sys.path.insert(0, folder := str(distribution(package).locate_file("")))
    try:
        return importlib.import_module(package)
    finally:
        sys.path.remove(folder)
