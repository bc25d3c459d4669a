"""Set the optimised policy against the clones, and keep the evidence for the verdict."""

from collections.abc import Mapping
from typing import Any

from ...core.files import read_record, write_record
from ...core.task import Task
from ...core.types import Metrics, Transitions
from ...datasets.store import read_batch
from ...dynamics.errors import one_step_error, open_loop_errors
from ...evaluation.candidates import OPTIMISED
from ...evaluation.evidence import ExpertStates, LinearModel, imagined_behaviour
from ...evaluation.labels import POLICIES
from ...evaluation.verdict import safest_candidate
from ...learners.linear import fit_linear
from ...nets.policy import NetPolicy, read_policy
from ...project import layout
from ..stage import Stage
from .imagination import Imagination

_EPISODES, _LONGEST = 32, 2000  # for each candidate


def model_evidence(stage: Stage, world: Imagination) -> Metrics:
    holdout, model = read_batch(stage.root / layout.HOLDOUT, Transitions, stage.device), world.model
    ours, linear = (
        open_loop_errors(x, holdout, stage.generator("windows"))[-1]
        for x in (model, LinearModel(world.offline, model))
    )
    found = {
        "steps": ours["step"],
        "error": ours["model"],
        "no_change": ours["no_change"],
        "linear": linear["model"],
    }
    if min(len(steps := world.expert.whole_steps()), len(holdout)) >= model.members:
        found["holdout_share"] = one_step_error(model, holdout)
        found["expert_share"] = one_step_error(model, steps)
    return found


def _clones(stage: Stage, task: Task) -> dict[str, NetPolicy]:
    paths = {x: stage.root / layout.policy_path(x) for x in POLICIES[1:]}
    paths["warmstart"] = stage.root / layout.WARMSTART
    found = {name: read_policy(x, stage.device) for name, x in paths.items() if x.exists()}
    # A script that runs `baselines` after `optimize` may have left another system's here.
    sizes = {"observation_size": task.state_layout.state_size, "action_size": task.action_size}
    return {name: x for name, x in found.items() if x.config.items() >= sizes.items()}


def expert_ended(task: Task, summary: Mapping[str, Any]) -> float:
    """The share of the expert's episodes that terminate, if imagined ones can."""
    return summary.get("expert_ended", 0.0) if task.healthy or task.ends else 0.0


def deliver(
    stage: Stage, task: Task, world: Imagination, trained: dict[str, NetPolicy], may_choose: bool
) -> None:
    policies = dict(trained)
    if linear := fit_linear(task, world.expert):
        policies["linear"] = linear[0].to(stage.device)
    policies |= _clones(stage, task)

    steps = min(task.horizon, _LONGEST)
    env = world.trial_env(_EPISODES * len(policies), 0.0, stage.generator("candidates"))
    space = world.evaluation_space(stage.generator("likeness"))
    states = ExpertStates(world.expert.observations, space.states)
    measured = imagined_behaviour(env, list(policies.values()), states, space, steps)
    behaviours = dict(zip(policies, measured, strict=True))
    can_end, summary = task.healthy or task.ends, read_record(stage.root / layout.DATA_SUMMARY)
    evidence = {
        "candidates": behaviours,
        "steps": steps,
        "can_end": bool(can_end),
        "expert_ended": expert_ended(task, summary),
        "linear_unexplained": linear and linear[1],
        "has_inputs": bool(task.state_layout.inputs),
        "history": summary.get("history", {}),
        "model": model_evidence(stage, world),
    }
    delivered = safest_candidate(evidence) if may_choose else OPTIMISED
    policies[delivered].save(stage.outputs.policy)
    write_record(stage.root / layout.EVIDENCE, {"delivered": delivered, **evidence})
