"""A run's rounds of trials. They are added to its record, and numbered from 1."""

import os
from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.files import read_record, sha256
from ...core.trail import Trail
from ...core.verdict import Verdict
from ...methods.refine.files import Round, numbered_rounds
from ...methods.registry import DEFAULT
from ...project import layout
from .run import InputFiles, Run, timestamp


def require_main_method(run: Run, purpose: str) -> None:
    if run.card.method != DEFAULT:
        raise UnderstudyError(
            f"{run.name} is a run of {run.card.method}, but {purpose} needs one of {DEFAULT}. "
            "Name it with --run; `understudy runs` lists them"
        )


def finished_rounds(run: Run) -> list[Round]:
    return [x for x in numbered_rounds(run.folder) if x.is_finished]


def find_round(run: Run, number: int) -> Round:
    rounds = {x.name: x for x in finished_rounds(run)}
    if str(number) not in rounds:
        raise UnderstudyError(
            f"round {number}: the finished rounds of {run.name} are {', '.join(rounds) or 'none'}"
        )
    return rounds[str(number)]


def trail_of(run: Run, this: Round) -> Trail:
    if not this.name.isdigit():
        return run.card.trail
    from ...nets.weights import read_origin  # Torch is slow to import.

    return read_origin(this.outputs.policy)[0] or run.card.trail


def seal_round(run: Run, this: Round, seconds: float | None = None) -> None:
    """Put the trail and the verdict into its policy. `seconds` is when it finished, if not now."""
    from ...nets.weights import write_origin

    trail, policy = run.card.trail, this.outputs.policy
    data, verdict = trail.data | {"trials": sha256(this.trials)}, Verdict.beside(policy)
    changes = {"round": int(this.name), "date": timestamp(seconds), "data": data}
    write_origin(policy, policy, trail.model_copy(update=changes), verdict)
    if verdict:
        verdict.save_beside(policy)


def recordings(run: Run, last: int | None = None) -> InputFiles:
    """Return the digests of the files that the run's rounds read, up to the round `last`."""
    notes = filter(Path.exists, (x.outputs.inputs for x in finished_rounds(run)[:last]))
    return {role: files for note in notes for role, files in read_record(note).items()}


def link_rounds(run: Run) -> None:
    """Make the workspace's folders for rounds lead to this run's, and to no other run's."""
    records = layout.runs_folder().resolve()
    for pattern in Round(layout.workspace(), "*").places:
        for link in filter(Path.is_symlink, pattern.parent.glob("*")):
            if link.resolve().is_relative_to(records):
                link.unlink()
    for this in finished_rounds(run):
        for place, link in zip(
            this.places, Round(layout.workspace(), this.name).places, strict=True
        ):
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(place.resolve(), link.parent.resolve()))
