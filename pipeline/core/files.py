"""Atomic writes, and the versioned JSON that stages pass to each other."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import UnderstudyError

RECORD_VERSION = 1


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UnderstudyError(f"{path}: not valid JSON ({error})") from None


def check_version(path: Path, found: object, supported: int) -> None:
    if found != supported:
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
