"""From one online run's snapshots, the policies behind graded data sets, as D4RL has them."""

import math
from collections.abc import Iterator, Mapping

from ...core.protocols import Policy
from ...core.seeds import derive_seed
from ...core.state import Memo
from ...core.task import Task
from ...core.types import Step
from ...envs.play import SIDE_BY_SIDE, play


def choose_snapshots(returns: Mapping[int, float], random: float, share: float) -> tuple[int, int]:
    """Return the steps of the medium snapshot and of the expert, which is the latest best one."""
    expert = max(returns, key=lambda step: (returns[step], step))
    wanted = random + share * (returns[expert] - random)
    # It comes from before training first got well past that, so that its replay is mediocre too.
    halfway = (wanted + returns[expert]) / 2
    passed = min(step for step in returns if step == expert or returns[step] > halfway)
    earlier = [step for step in returns if step < passed] or [passed]
    return min(earlier, key=lambda step: abs(returns[step] - wanted)), expert


def graded_episodes(
    task: Task, policy: Policy, steps: int, seed: int, sampled: bool, threads: int, memo: Memo
) -> Iterator[Step]:
    """Yield whole episodes until they have at least `steps` steps in all."""
    total = episodes = 0
    while total < steps:
        length = total / episodes if episodes else task.horizon
        count = min(SIDE_BY_SIDE, math.ceil((steps - total) / length))
        batch_seed = derive_seed(seed, f"after {total}")
        for episode in play(task, policy, count, batch_seed, sampled, threads, memo):
            total, episodes = total + len(episode), episodes + 1
            yield episode
