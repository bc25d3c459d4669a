"""Set the optimised policy against the clones inside the model, and deliver one with a verdict."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from ...core.files import atomic_path, read_record
from ...core.task import Task
from ...core.types import Metrics, thinned
from ...evaluation.labels import OPTIMISED
from ...nets.actor import Actor
from ...nets.stored_actors import read_actor
from ...offline.scoring import Scorer
from ...offline.simulator import Rollout, greedy
from ...project import layout
from ...report.signal_plots import SignalPlots
from ...rewards.pessimistic import PessimisticReward
from ..milo.imagination import Imagination
from ..stage import Stage
from .verdict import CHOSEN_CLONE, LOGS_CLONE, verdict_on

_PLOTTED_STEPS, _LOGGED_ROWS = 200, 50_000


@torch.no_grad()
def imagined_outcome(rollout: Rollout, reward: PessimisticReward) -> Metrics:
    """Measure what a policy earns in an average step, those after an end included."""
    alive, ratings = rollout.alive, reward.ratings(rollout)
    ran_away = rollout.diverged & ~rollout.terminated & alive
    # Even where an end is the goal, running away must not save the remaining steps' cost.
    earned = ratings.mean(-1) * alive + reward.floor * (ran_away.cumsum(0) > ran_away)
    # An episode whose inputs ran out has no further steps to count.
    counts = alive | ((rollout.terminated | ran_away) & alive).any(0)
    novel = (ratings.mean(-1) > reward.floor + 1) | (reward.distances(rollout) > 1)
    figures = {
        "reward": earned[counts],
        "penalty": (reward.penalties(rollout, rollout.uncertainty, ratings) * alive)[counts],
        "beyond_logs": novel[alive],
        "unsure": rollout.uncertainty[alive] >= 1,
        "ended": (rollout.terminated & alive).any(0),
        "ran_away": ran_away.any(0),
    }
    return {name: float(x.float().mean()) for name, x in figures.items()}


def _plot(stage: Stage, task: Task, rollouts: Mapping[str, Rollout]) -> None:
    firsts = {k: x.episodes()[0][:_PLOTTED_STEPS].map(Tensor.cpu) for k, x in rollouts.items()}
    clips = {title: (x.observations, x.actions) for title, x in firsts.items()}
    with atomic_path(stage.outputs.policy.with_name("imagined.svg")) as partial:
        partial.write_text(SignalPlots(task).draw(clips, max(map(len, firsts.values()))), "utf-8")


def deliver(
    stage: Stage,
    task: Task,
    world: Imagination,
    reward: PessimisticReward,
    answers: Mapping[str, Any],
    optimised: Actor,
    chosen_clone: Actor,
) -> None:
    logs_clone = read_actor(stage.root / layout.policy_path(LOGS_CLONE), stage.device)
    policies = {LOGS_CLONE: logs_clone, CHOSEN_CLONE: chosen_clone, OPTIMISED: optimised}
    judge = world.judge(stage.seed("candidates"))
    rollouts = {name: judge.play(policy) for name, policy in policies.items()}
    model, can_end = judge.model_evidence(logs_clone), bool(task.healthy or task.ends)
    logged = float(reward.ratings(thinned(world.offline, _LOGGED_ROWS)).mean())
    imagined = {
        "candidates": {name: imagined_outcome(x, reward) for name, x in rollouts.items()},
        # A candidate's mean also counts the steps after its end, which the logs do not have.
        "logged_reward": None if can_end else logged,
        "steps": judge.steps,
        # The model has trained on the chosen clips, so its error on them shows nothing.
        "model": {key: x for key, x in model.items() if not key.endswith(("_share", "_ratio"))},
    }
    known = {
        "can_end": can_end,
        "fails_in_logs": can_end,
        "history": read_record(stage.root / layout.DATA_SUMMARY).get("history", {}),
    }
    verdict = verdict_on({**imagined, **answers, **known})
    policies[verdict.delivered].save(stage.outputs.policy)
    verdict.save_beside(stage.outputs.policy)
    shown = {"Clone of the logs, imagined": LOGS_CLONE, "The policy, imagined": verdict.delivered}
    _plot(stage, task, {title: rollouts[name] for title, name in shown.items()})
    policy = policies[verdict.delivered]
    scorer = Scorer(world.problem, world.model, stage.seed("scorecard"))
    card = asdict(scorer.scorecard(greedy(policy), policy.memory))
    metrics = {"in_model": imagined, "scorecard": card}
    stage.write_metrics(stage.outputs.reports / "imagined.json", metrics)
