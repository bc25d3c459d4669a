"""Find the latest round, and give a new one its trials."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import sha256, write_record
from ...core.task import Task
from ...core.types import Transitions
from ...datasets.store import read_batch, write_tensors
from ...project.console import say
from ..common.prepared_task import load_task
from .files import Round, numbered_rounds
from .offline_run import begin
from .recordings import only_new


def latest(root: Path) -> Round:
    """Return the latest round of the run in `root`. It may be unfinished."""
    return rounds[-1] if (rounds := numbered_rounds(root)) else begin(root)


def task_of(parent: Round) -> Task:
    return load_task(parent.record()["params"], root=parent.root)


def add_round(
    parent: Round, episodes: list[Transitions], settings: Mapping[str, Any]
) -> Round | None:
    """Start a round, unless no episode is new. `settings` override the offline run's params."""
    record = parent.record()
    known = read_batch(parent.trials, Transitions).episodes() if record["number"] else []
    if not (new := only_new(episodes, known)):
        return None
    this = parent.other(
        str(1 + max((int(x.name) for x in numbered_rounds(parent.root)), default=0))
    )
    write_tensors(this.new_trials, Transitions.concatenate(new))
    lineage = {"round": this.name, "parent": parent.name, "offline": record["offline"]}
    if repeated := len(episodes) - len(new):
        say(f"{repeated} of these {len(episodes)} episodes are known already, and count only once.")
    # An interrupted round resumes only with the same `source`.
    source = {"source": [sha256(this.new_trials), sha256(parent.record_file)]}
    write_record(this.settings_file, record["params"] | dict(settings) | lineage | source)
    return this
