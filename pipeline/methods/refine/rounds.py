"""Begin a run's rounds, find the latest, and give a new one its trials."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import copy_file, read_record, sha256, write_record
from ...core.task import Task
from ...core.types import Transitions
from ...core.verdict import Verdict
from ...datasets.store import read_batch, write_tensors
from ...evaluation.labels import OPTIMISED, POLICIES
from ...nets.stored_actors import read_actor
from ...project import layout
from ...project.console import say
from ...project.curves import read_curves
from ...project.digests import fingerprint
from ..common.prepared_task import load_task
from ..milo.results import results
from .files import Round, numbered_rounds, offline_round
from .measures import AimMeasures, measures_in, read_world
from .recordings import only_new


def begin(root: Path) -> Round:
    """Make the offline run round 0: copy its candidates, and predict how each will do."""
    if (offline := offline_round(root)).record_file.exists():
        return offline
    outputs = layout.MAIN.under(root)
    found, verdict = results(outputs), Verdict.beside(outputs.policy)
    delivered = verdict.delivered if verdict else OPTIMISED
    sources = {name: root / layout.policy_path(name) for name in POLICIES[1:]}
    sources |= {
        OPTIMISED: root / layout.CHECKPOINTS / "selected.safetensors",
        delivered: outputs.policy,
    }
    sources = {name: path for name, path in sources.items() if path.exists()}
    for name, path in sources.items():
        copy_file(path, offline.candidate(name))
    copy_file(outputs.policy, offline.outputs.policy)
    if verdict:
        verdict.save_beside(offline.outputs.policy)

    measures = measures_in(read_world(found.params, "cpu", root), found.params["seed"], root)
    record = {
        "number": 0,
        "offline": offline.name,
        "params": found.params,
        "results": fingerprint(found.params, found.metrics, read_curves(outputs)),
        "threshold": read_record(root / layout.THRESHOLD)["threshold"],
        "delivered": delivered,
        "newest": OPTIMISED if OPTIMISED in sources else delivered,
        "expected": {name: measures.expected(read_actor(x)) for name, x in sources.items()},
        "expert_score": measures.expert_score(),
        "episodes": [],
        "by_aims": isinstance(measures, AimMeasures),
    }
    write_record(offline.record_file, record)
    return offline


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
    last = max((int(x.name) for x in numbered_rounds(parent.root)), default=0)
    this = parent.other(str(last + 1))
    write_tensors(this.new_trials, Transitions.concatenate(new))
    lineage = {"round": this.name, "parent": parent.name, "offline": record["offline"]}
    if repeated := len(episodes) - len(new):
        say(f"{repeated} of these {len(episodes)} episodes are known already, and count only once.")
    # An interrupted round resumes only with the same `source`.
    source = {"source": [sha256(this.new_trials), sha256(parent.record_file)]}
    write_record(this.settings_file, record["params"] | dict(settings) | lineage | source)
    return this
