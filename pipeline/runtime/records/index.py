"""Find a project's runs: by name, or the one that was started last."""

import os
from pathlib import Path

from ...core.errors import UnderstudyError, did_you_mean
from ...core.files import read_record, sha256, write_record
from ...project import layout
from ...project.console import warn
from .earlier_release import adopt_rounds, adopt_workspace
from .rounds import link_rounds
from .run import CARD, Run, timestamp


def _pointer() -> Path:
    return layout.runs_folder() / ".last.json"


def _marked_name() -> str | None:
    return read_record(_pointer()).get("run") if _pointer().exists() else None


def finished_runs() -> list[Run]:
    """List the runs, oldest first. A record gets its name only when it is complete."""
    runs = []
    for card in layout.runs_folder().glob(f"[!.]*/{CARD}"):
        try:
            runs.append(Run.open(card.parent))
        except UnderstudyError as error:  # One damaged record must not cost the other runs.
            warn(f"this run is left out: {error}")
    return sorted(runs, key=lambda x: (x.card.trail.date, (x.folder / CARD).stat().st_mtime_ns))


def mark_started() -> None:
    """Clear the default run until `mark_finished`, so that no earlier run is taken for this one."""
    adopt_rounds()
    write_record(_pointer(), {"run": None, "started": timestamp()})


def mark_finished(run: Run) -> None:
    link_rounds(run)
    write_record(_pointer(), {"run": run.name})


def last_name() -> str | None:
    """Return the name of the run that was started last, or None if it has not finished."""
    if not _pointer().exists():
        run = adopt_workspace()
        adopt_rounds()
        if run:
            mark_finished(run)
    return _marked_name()


def link_rounds_if_latest(run: Run) -> None:
    if run.name == _marked_name():
        link_rounds(run)


def run_that_made(weights: Path) -> Run | None:
    """Find a run that delivered these weights, preferring the default run and then the newest."""
    digest, last = sha256(weights), _marked_name()
    found = [
        x
        for x in finished_runs()
        if digest in x.card.files.values()
        and x.policy.exists()
        and sha256(x.outputs.policy) == digest
    ]
    return max(reversed(found), key=lambda x: x.name == last, default=None)


def runs_named(name: str) -> list[Run]:
    """Return the run with this name, or else the runs of all learners of that DVC experiment."""
    runs = finished_runs()
    return [x for x in runs if x.name == name] or [x for x in runs if x.card.experiment == name]


def find_run(name: str | os.PathLike[str] | None = None) -> Run:
    """Find a run by name or folder. The default is the last one started, which must be finished."""
    last = last_name()
    if name is None and last is None:
        raise UnderstudyError(_why_no_default())
    name = os.fspath(name or last or "")
    if len(found := runs_named(name)) > 1:
        raise UnderstudyError(f"{name}: choose one of {', '.join(x.name for x in found)}")
    if found:
        return found[0]
    if Path(name, CARD).is_file():
        return Run.open(Path(name))
    hint = did_you_mean(name, (x.name for x in finished_runs())) or "."
    raise UnderstudyError(
        f"{name}: no finished run has this name{hint} `understudy runs` lists them"
    )


def _why_no_default() -> str:
    runs = finished_runs()
    choice = f", or name a finished one, as in --run {runs[-1].name}" if runs else ""
    if not _pointer().exists():
        return f"there is no latest run here. Start one with `understudy train`{choice}"
    return (
        f"the last run, which started at {read_record(_pointer()).get('started')}, has not "
        f"finished. Repeat its command to finish it{choice}"
    )
