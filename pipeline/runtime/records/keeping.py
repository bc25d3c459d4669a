"""Make the record of a run that has just finished."""

import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock

from ...core.files import md5
from ...core.trail import Trail
from ...core.verdict import Verdict
from ...methods.spec import Results
from ...project import layout
from ..git import baseline_commit, git_output
from .page import write_run_page
from .run import Card, Run, timestamp

_LINK_FROM_BYTES = 2**16
_READ_ONLY = 0o444


def new_trail(name: str, results: Results) -> Trail:
    commit = baseline_commit()
    edits = commit and git_output("diff-index", "--patch", commit, "--", "*.py")
    digests = ((re.fullmatch(r"data\.(\w+)\.sha256", key), x) for key, x in results.tags.items())
    return Trail(
        run=name,
        date=timestamp(),
        commit=commit or None,
        has_uncommitted_code=bool(edits),
        data={role[1]: digest for role, digest in digests if role},
    )


def seal(folder: Path, card: Card, home: Path | None = None) -> Run:
    """Turn a folder that holds a run's outputs into its record. It may then move to `home`."""
    run = Run(folder, card)
    if (weights := run.outputs.policy).exists():
        from ...nets.weights import write_origin  # Torch is slow to import.

        write_origin(weights, run.policy, card.trail, Verdict.beside(weights))
    if not run.outputs.page.exists():  # A run of an earlier release keeps its page.
        write_run_page(run, run.outputs, home or folder)
    card.save(folder)
    return run


def cached_file(digest: str) -> Path:
    """Return the path of the file with this MD5 in DVC's default cache."""
    return layout.workspace() / ".dvc/cache/files/md5" / digest[:2] / digest[2:]


def _keep_file(file: Path, target: Path) -> None:
    """A hard link into DVC's cache takes no space, and outlasts `dvc gc`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.stat().st_size >= _LINK_FROM_BYTES:
        with suppress(OSError):
            target.hardlink_to(cached_file(md5(file)))
            return
    shutil.copyfile(file, target)
    target.chmod(_READ_ONLY)


def records_lock() -> BaseFileLock:
    """Let one process at a time write records, since queued experiments finish side by side."""
    return FileLock(layout.local_folder("locks") / "runs", is_singleton=True)


def unused_name(wanted: str) -> str:
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(x for x in names if not (layout.runs_folder() / x).exists())


def keep(card: Card, sources: Mapping[Path, Path]) -> Run:
    """Store each source at its place in a new record, all or nothing. Hold `records_lock`."""
    partial = layout.runs_folder() / ".partial"
    shutil.rmtree(partial, ignore_errors=True)
    for place, source in sources.items():
        _keep_file(source, partial / place)
    seal(partial, card, layout.RUNS / card.trail.run)
    return Run(partial.rename(partial.with_name(card.trail.run)), card)
