"""What can be said of a policy without the real system: how it does inside the learned model."""

import torch

from ..core.protocols import BatchEnv, Policy
from ..core.types import Metrics
from ..rewards.space import MatchingSpace

DIAGNOSTICS = ("mmd", "falls", "uncertainty")


@torch.no_grad()
def imagine(env: BatchEnv, policy: Policy, space: MatchingSpace, steps: int) -> Metrics:
    """Of greedy steps: the squared MMD from the expert, falls per 1,000 and mean uncertainty."""
    features, falls, uncertainty = [], [], []
    for _ in range(steps):
        step = env.step(policy.act(env.observations)[0])
        features.append(space.mean_features(space.points(step)))
        falls.append(step.terminated.float().mean())
        uncertainty.append(step.uncertainty.mean())
    return {
        "mmd": space.mmd(torch.stack(features).mean(0)),
        "falls": 1000 * float(torch.stack(falls).mean()),
        "uncertainty": float(torch.stack(uncertainty).mean()),
    }
