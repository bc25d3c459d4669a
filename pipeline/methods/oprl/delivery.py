"""Set the optimised policy against the clones inside the model, and deliver one with a verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ...core.files import atomic_path, read_record
from ...core.protocols import Policy
from ...core.task import Task
from ...core.types import Metrics, Step, thinned
from ...dynamics.model_env import ModelEnv
from ...evaluation.candidates import OPTIMISED
from ...evaluation.evidence import imagined_steps
from ...evaluation.signal_plots import SignalPlots
from ...nets.policy import NetPolicy, read_policy
from ...project import layout
from ...rewards.pessimistic import PessimisticReward
from ..milo.delivery import model_evidence
from ..milo.imagination import Imagination
from ..stage import Stage
from .files import imagined_metrics_path, imagined_plot_path
from .verdict import CHOSEN_CLONE, LOGS_CLONE, judge

_EPISODES, _LONGEST = 32, 2000  # for each candidate
_PLOTTED_STEPS, _LOGGED_ROWS = 200, 50_000


@torch.no_grad()
def imagined_outcomes(
    env: ModelEnv, policies: Sequence[Policy], reward: PessimisticReward, steps: int
) -> tuple[list[Metrics], Step]:
    """For each policy, what it earns. Also (T, policies): the steps of their first episodes."""
    count = len(policies)
    totals, firsts = env.observations.new_zeros(7, len(env.observations)), []
    for time, (step, alive) in enumerate(imagined_steps(env, policies, steps)):
        ratings, ran_away = reward.ratings(step), step.diverged & ~step.terminated
        # Even where an end is the goal, running away must not save the remaining steps' cost.
        rating = ratings.mean(-1) + reward.floor * ran_away * (steps - time - 1)
        novel = (ratings.mean(-1) > reward.floor + 1) | (reward.distances(step) > 1)
        facts = rating, reward.penalties(step, ratings), alive, novel, step.uncertainty >= 1
        totals += alive * torch.stack([*facts, step.terminated, ran_away])
        firsts += [step[:: len(step) // count]] if time < _PLOTTED_STEPS else []
    means = totals.unflatten(1, (count, -1)).mean(2).T.tolist()
    outcomes = [
        {
            "reward": rating / steps,
            "penalty": penalty / steps,
            "beyond_logs": novel / lived,
            "unsure": unsure / lived,
            "ended": ended,
            "ran_away": ran_away,
        }
        for rating, penalty, lived, novel, unsure, ended, ran_away in means
    ]
    return outcomes, Step.stack(firsts)


def _plot(stage: Stage, task: Task, steps: Step, places: Mapping[str, int]) -> None:
    by_policy = steps.map(lambda x: x.transpose(0, 1).cpu())
    episodes = {title: by_policy[torch.tensor(x)].episodes()[0] for title, x in places.items()}
    clips = {title: (x.observations, x.actions) for title, x in episodes.items()}
    with atomic_path(imagined_plot_path(stage.outputs)) as partial:
        partial.write_text(SignalPlots(task).draw(clips, len(steps)), "utf-8")


def deliver(
    stage: Stage,
    task: Task,
    world: Imagination,
    reward: PessimisticReward,
    answers: Mapping[str, Any],
    optimised: NetPolicy,
    chosen_clone: NetPolicy,
) -> None:
    logs_clone = read_policy(stage.root / layout.policy_path(LOGS_CLONE), stage.device)
    policies = {LOGS_CLONE: logs_clone, CHOSEN_CLONE: chosen_clone, OPTIMISED: optimised}
    steps = min(task.horizon, _LONGEST)
    env = world.trial_env(_EPISODES * len(policies), 0.0, stage.generator("candidates"))
    outcomes, firsts = imagined_outcomes(env, list(policies.values()), reward, steps)
    model, can_end = model_evidence(stage, world), bool(task.healthy or task.ends)
    logged = float(reward.ratings(thinned(world.offline, _LOGGED_ROWS)).mean())
    imagined = {
        "candidates": dict(zip(policies, outcomes, strict=True)),
        # A candidate's mean also counts the steps after its end, which the logs do not have.
        "logged_reward": None if can_end else logged,
        "steps": steps,
        # The model has trained on the chosen clips, so its error on them shows nothing.
        "model": {key: x for key, x in model.items() if not key.endswith("_share")},
    }
    known = {
        "can_end": can_end,
        "history": read_record(stage.root / layout.DATA_SUMMARY).get("history", {}),
    }
    verdict = judge({**imagined, **answers, **known})
    policies[verdict.delivered].save(stage.outputs.policy)
    verdict.save_beside(stage.outputs.policy)
    place = list(policies).index(verdict.delivered)
    _plot(stage, task, firsts, {"Clone of the logs, imagined": 0, "The policy, imagined": place})
    stage.write_metrics(imagined_metrics_path(stage.outputs), {"in_model": imagined})
