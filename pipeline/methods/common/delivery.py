"""Whether a trained policy takes its likeliest discrete action, or samples one.

Training improves the sampled policy. In a deterministic task, the greedy one can repeat one wrong
action for ever, where sampling gets away at the next try.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Any

from ...core.task import Task
from ...envs.play import play_in_batches
from ...evaluation.returns import Returns
from ...nets.actor import Actor
from ..stage import Stage
from .config import DeliveryConfig


def sampling_wins(greedy: Sequence[float], sampled: Sequence[float]) -> bool:
    """Compare returns from the same starts. Greedy actions repeat, so they win a near tie."""
    leads = [b - a for a, b in zip(greedy, sampled, strict=True)]
    return fmean(leads) > stdev(leads) / sqrt(len(leads))


def _choose(stage: Stage, tasks: Sequence[Task], policy: Actor, episodes: int) -> dict[str, Any]:
    def returns(task: Task, sampled: bool) -> tuple[float, ...]:
        # The starts are the train stage's own, so the reported episodes play no part.
        batches = play_in_batches(task, policy, episodes, stage.seed("delivery"), sampled)
        return Returns.measure(batches, stage.remember, f"delivery/{task.name}/{sampled}").each

    greedy, sampled = ([x for task in tasks for x in returns(task, way)] for way in (False, True))
    means = {"greedy": fmean(greedy), "sampled": fmean(sampled)}
    return {"sample": sampling_wins(greedy, sampled), "return": means}


def deliver(stage: Stage, config: DeliveryConfig, tasks: Sequence[Task], policy: Actor) -> None:
    """Save the policy with the choice inside, so that no copy of the file can lose it."""
    if config.sample is not None:
        policy.config["delivery"] = {"sample": config.sample}
    elif policy.choices and stage.settings.get("knows_rewards"):
        policy.config["delivery"] = _choose(stage, tasks, policy, config.episodes)
    policy.save(stage.outputs.policy)
