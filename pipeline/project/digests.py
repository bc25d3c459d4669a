"""Fingerprints of values and files."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..core.files import atomic_path, sha256
from . import layout

_REMEMBER_FROM_BYTES = 2**24
# A file that changed this recently might change again without a new timestamp.
_SETTLED_SECONDS = 2


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """Return the file's SHA-256. A project remembers a large file's until the file changes."""
    stat = path.stat()
    state = fingerprint(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    note = None
    is_settled = time.time() - stat.st_ctime > _SETTLED_SECONDS
    if stat.st_size >= _REMEMBER_FROM_BYTES and is_settled and layout.PIPELINE.exists():
        note = layout.local_folder("digests") / fingerprint(str(path.resolve()))
        with suppress(OSError, ValueError):
            noted_state, digest = note.read_text().split()
            if noted_state == state:
                return digest
    digest = sha256(path)
    if note:
        with atomic_path(note) as partial:
            partial.write_text(f"{state} {digest}")
    return digest


def tree_digests(patterns: Iterable[str]) -> dict[str, str]:
    """Return the digests of the files that match, and of those in the folders that match."""
    matches = [path for pattern in patterns for path in sorted(Path().glob(pattern))]
    files = (
        x for path in matches for x in (sorted(path.rglob("[!.]*")) if path.is_dir() else [path])
    )
    return {str(file): file_digest(file) for file in files if file.is_file()}
