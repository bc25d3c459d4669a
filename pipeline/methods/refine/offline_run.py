"""An offline run as the start of its rounds: its candidates, and what the model expects of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import copy_file, read_record, write_record
from ...core.task import Task
from ...core.verdict import Verdict
from ...evaluation.candidates import OPTIMISED
from ...evaluation.labels import POLICIES
from ...nets.policy import read_policy
from ...project import layout
from ...project.curves import read_curves
from ...project.digests import fingerprint
from ..common.prepared_task import load_task
from ..milo.delivery import expert_ended
from ..milo.imagination import Imagination
from ..milo.results import results
from .files import Round, offline_round
from .measures import Measures


def world_of(
    offline: Round, params: Mapping[str, Any], device: Any
) -> tuple[Task, Imagination, Measures]:
    task = load_task(params, device, offline.root)
    world, summary = (
        Imagination(task, device, offline.root),
        read_record(offline.root / layout.DATA_SUMMARY),
    )
    return task, world, Measures(task, world, expert_ended(task, summary), params["seed"])


def begin(root: Path) -> Round:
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

    measures = world_of(offline, found.params, "cpu")[2]
    record = {
        "number": 0,
        "offline": offline.name,
        "params": found.params,
        "results": fingerprint(found.params, found.metrics, read_curves(outputs)),
        "threshold": read_record(root / layout.THRESHOLD)["threshold"],
        "delivered": delivered,
        "newest": OPTIMISED if OPTIMISED in sources else delivered,
        "expected": {name: measures.expected(read_policy(x)) for name, x in sources.items()},
        "expert_score": measures.expert_score(),
        "episodes": [],
    }
    write_record(offline.record_file, record)
    return offline
