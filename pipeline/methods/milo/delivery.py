"""Set the optimised policy against the clones, and keep the evidence for the verdict."""

from typing import Any

from ...core.files import read_record, write_record
from ...core.task import Task
from ...dynamics.termination import EndClassifier
from ...evaluation.labels import LINEAR_LAW, OPTIMISED, POLICIES
from ...learners.linear import fit_linear
from ...nets.actor import Actor
from ...nets.stored_actors import read_actor
from ...nets.tracking_policy import TrackingPolicy
from ...offline.config import OptimizeConfig
from ...offline.judge import Judge
from ...offline.linear_law import gains_in_words, linear_law
from ...offline.objectives.aims import described
from ...project import layout
from ...project.console import say
from ..common.parallel import side_by_side
from ..stage import Stage
from .imagination import Imagination


def _clones(stage: Stage, task: Task) -> dict[str, Actor]:
    paths = {x: stage.root / layout.policy_path(x) for x in POLICIES[1:]}
    paths["warmstart"] = stage.root / layout.WARMSTART
    found = {name: read_actor(x, stage.device) for name, x in paths.items() if x.exists()}
    # A script that runs `baselines` after `optimize` may have left another system's here.
    sizes = {"observation_size": task.state_layout.state_size, "action_size": task.action_size}
    return {name: x for name, x in found.items() if x.config.items() >= sizes.items()}


def deliver(
    stage: Stage, world: Imagination, judge: Judge, optimised: Actor, may_choose: bool
) -> None:
    task, summary = world.problem.task, read_record(stage.root / layout.DATA_SUMMARY)
    policies = {OPTIMISED: optimised}
    if linear := fit_linear(task, world.expert):
        policies["linear"] = linear[0].to(stage.device)
    clones = _clones(stage, task)

    def behaviours(candidates: dict[str, Actor]) -> dict[str, Any]:
        return {name: judge.behaviour(x, world.has_aims) for name, x in candidates.items()}

    def with_linear_law() -> dict[str, Any]:
        if may_choose and isinstance(optimised, TrackingPolicy):
            config = stage.config("optimize", OptimizeConfig)
            parts = world.problem, world.model, world.threshold, optimised, config
            policies[LINEAR_LAW] = linear_law(*parts, stage.generator("linear_law"))
        return behaviours(policies)

    ours, theirs = side_by_side(stage, [with_linear_law, lambda: behaviours(clones)])
    evidence = judge.evidence(
        policies := policies | clones,
        world.has_aims,
        ours | theirs,
        aims=described(world.problem.goal, task),
        linear_unexplained=linear and linear[1],
        history=summary["history"],
        has_learned_failures=isinstance(task.ends, EndClassifier),
        fails_in_logs=bool(summary["termination"]["explained"]),
    )
    evidence["delivered"] = evidence["delivered"] if may_choose else OPTIMISED
    policies[evidence["delivered"]].save(stage.outputs.policy)
    for line in gains_in_words(policies[evidence["delivered"]]):
        say(line)
    write_record(stage.root / layout.EVIDENCE, evidence)
