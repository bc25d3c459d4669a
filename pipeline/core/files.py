"""Atomic writes, and the versioned JSON that stages pass to each other."""

import glob
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import UnderstudyError

RECORD_VERSION = 1
_ABANDONED_SECONDS = 600


def _remove_abandoned(path: Path) -> None:
    """Delete the partial copies that killed processes left, since they may be gigabytes."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    _remove_abandoned(path)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def copy_file(source: Path, target: Path) -> None:
    with atomic_path(target) as partial:
        shutil.copyfile(source, partial)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def md5(path: Path) -> str:
    """DVC's digest of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def write_json(path: Path, content: object) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UnderstudyError(f"{path}: not valid JSON ({error})") from None


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a file unless its format version is between 1 and `supported`."""
    if found not in range(1, supported + 1):
        raise UnderstudyError(
            f"{path}: its format version is {found}, and this release reads version {supported}. "
            "If a newer Understudy wrote it, upgrade."
        )


def write_record(path: Path, content: Mapping[str, object]) -> None:
    write_json(path, {"version": RECORD_VERSION, **content})


def read_record(path: Path) -> dict[str, Any]:
    record: dict[str, Any] = read_json(path)
    check_version(path, record.pop("version", None), RECORD_VERSION)
    return record
