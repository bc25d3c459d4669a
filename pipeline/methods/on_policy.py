"""The on-policy loop's one step: collect, refit the reward, relabel, update."""

from dataclasses import replace

import torch

from ..core.protocols import BatchEnv, Learner, Policy, Reward
from ..core.types import Metrics, Rollout


@torch.no_grad()
def collect_rollout(
    env: BatchEnv, policy: Policy, steps: int, generator: torch.Generator
) -> Rollout:
    """Continue the environment's episodes for `steps` steps, with sampled actions."""
    rows = []
    for _ in range(steps):
        actions, _ = policy.act(env.observations, generator)
        rows.append(Rollout(**env.step(actions).columns(), unclipped_actions=actions))
    return Rollout.stack(rows)


def on_policy_step(
    env: BatchEnv,
    learner: Learner,
    reward: Reward | None,
    steps: int,
    progress: float,
    generator: torch.Generator,
) -> tuple[Rollout, Metrics]:
    """Without `reward`, the learner gets the environment's own."""
    rollout = collect_rollout(env, learner.policy, steps, generator)
    metrics: Metrics = {}
    if reward is not None:
        rewards, metrics = reward.relabel(rollout)
        rollout = replace(rollout, rewards=rewards)
    metrics["reward"] = float(rollout.rewards.mean())
    if rollout.ended.any():
        metrics["length"] = float(rollout.episode_steps[rollout.ended].float().mean())
    return rollout, metrics | learner.update(rollout, progress)
