"""Set the optimised policy against the clones, and keep the evidence for the verdict."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...core.files import read_record, write_record
from ...core.threads import single_threaded
from ...dynamics.termination import EndClassifier
from ...evaluation.labels import LINEAR_LAW, OPTIMISED, POLICIES
from ...learners.linear import fit_linear
from ...nets.actor import Actor
from ...nets.stored_actors import read_actor
from ...nets.tracking_policy import TrackingPolicy
from ...offline.checks import choice
from ...offline.config import OptimizeConfig
from ...offline.gains import gains_in_words
from ...offline.judge import Judge
from ...offline.linear_law import linear_law
from ...offline.objectives.aims import described
from ...project import layout
from ...project.console import say
from ..common.parallel import side_by_side
from ..stage import Stage
from .imagination import Imagination


def _rivals(stage: Stage, world: Imagination) -> tuple[dict[str, Actor], float | None]:
    """Gather the clones and the linear fit, with the share of the expert that it cannot explain."""
    task = world.problem.task
    paths = {x: stage.root / layout.policy_path(x) for x in POLICIES[1:]}
    paths["warmstart"] = stage.root / layout.WARMSTART
    found = {name: read_actor(x, stage.device) for name, x in paths.items() if x.exists()}
    # A script that runs `baselines` after `optimize` may have left another system's here.
    sizes = {"observation_size": task.state_layout.state_size, "action_size": task.action_size}
    found = {name: x for name, x in found.items() if x.config.items() >= sizes.items()}
    if linear := fit_linear(task, world.expert):
        return {"linear": linear[0].to(stage.device), **found}, linear[1]
    return found, None


class Contest:
    """The optimised policy's rivals can play while it is still being trained."""

    def __init__(self, stage: Stage, world: Imagination, judge: Judge, config: OptimizeConfig):
        self._stage, self._world, self._judge, self._config = stage, world, judge, config
        self._rivals, self._unexplained = _rivals(stage, world)

    @single_threaded()
    def play_rivals(self) -> dict[str, Any]:
        has_aims = self._world.has_aims
        return {name: self._judge.behaviour(x, has_aims) for name, x in self._rivals.items()}

    def _evidence(self, optimised: Actor, played: dict[str, Any]) -> dict[str, Any]:
        problem, summary = self._world.problem, read_record(self._stage.root / layout.DATA_SUMMARY)
        return self._judge.evidence(
            {OPTIMISED: optimised, **self._rivals},
            self._world.has_aims,
            played,
            aims=described(problem.goal, problem.task),
            linear_unexplained=self._unexplained,
            history=summary["history"],
            has_learned_failures=isinstance(problem.task.ends, EndClassifier),
            fails_in_logs=bool(summary["termination"]["explained"]),
        )

    def _play_linear_law(self, network: TrackingPolicy) -> tuple[Actor, dict[str, Any]]:
        world, generator = self._world, self._stage.generator("linear_law")
        parts = world.problem, world.model, world.threshold, network, self._config
        law = linear_law(*parts, generator)
        return law, self._judge.behaviour(law, world.has_aims)

    @single_threaded()
    def deliver(self, optimised: Actor, played: dict[str, Any]) -> None:
        stage, policies = self._stage, {OPTIMISED: optimised, **self._rivals}
        may_choose = self._config.selection.rule == "cautious"
        gather = partial(self._evidence, optimised, played)
        if may_choose and isinstance(optimised, TrackingPolicy):
            jobs: list[Callable[[], Any]] = [partial(self._play_linear_law, optimised), gather]
            law, evidence = side_by_side(stage, jobs)
            policies[LINEAR_LAW], evidence["candidates"][LINEAR_LAW] = law
        else:
            evidence = gather()
        evidence["delivered"] = choice(evidence)[0] if may_choose else OPTIMISED
        policies[evidence["delivered"]].save(stage.outputs.policy)
        for line in gains_in_words(policies[evidence["delivered"]]):
            say(line)
        write_record(stage.root / layout.EVIDENCE, evidence)
