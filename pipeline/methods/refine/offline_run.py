"""An offline run as the start of its rounds: its candidates, and what the model expects of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import copy_file, read_record, write_record
from ...core.task import Task
from ...core.verdict import Verdict
from ...evaluation.labels import OPTIMISED, POLICIES
from ...nets.stored_actors import read_actor
from ...project import layout
from ...project.curves import read_curves
from ...project.digests import fingerprint
from ..common.prepared_task import load_task
from ..milo.imagination import Imagination
from ..milo.results import results
from .files import Round, offline_round
from .measures import AimMeasures, Measures


def world_of(offline: Round, params: Mapping[str, Any], device: Any) -> tuple[Task, Imagination]:
    task = load_task(params, device, offline.root)
    return task, Imagination.read(task, params, device, offline.root)


def measures_in(world: Imagination, params: Mapping[str, Any], root: Path) -> Measures:
    judge, task, device = (
        world.judge(params["seed"]),
        world.problem.task,
        world.offline.actions.device,
    )
    if world.has_aims:
        clone = read_actor(root / layout.policy_path("bc_offline"), device)
        candidates = read_record(root / layout.EVIDENCE)["candidates"]
        return AimMeasures(world.problem, judge, clone, candidates)
    # Earlier releases stored no state to reach, and their rule also ended a success.
    ended = read_record(root / layout.DATA_SUMMARY).get("expert_ended", 0)
    return Measures(world.problem, judge, ended > 0.5 and bool(task.healthy or task.ends))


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

    measures = measures_in(world_of(offline, found.params, "cpu")[1], found.params, root)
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
