"""Offline selection: judge a policy by the data and the model alone."""

import torch

from ..core.protocols import BatchEnv, Policy
from ..rewards.space import MatchingSpace


@torch.no_grad()
def selection_score(
    env: BatchEnv, policy: Policy, space: MatchingSpace, steps: int, distrust: float
) -> float:
    """1 minus the squared MMD of greedy episodes from the expert, over that of doing nothing.

    Steps after a fall or a blow-up have no weight, and those past the threshold lose `distrust`
    of theirs. The expert's own steps would score 1, and falling at once 0.
    """
    features = torch.zeros_like(space.expert_features)
    alive = torch.ones_like(env.observations[:, 0])
    for _ in range(steps):
        step = env.step(policy.act(env.observations)[0])
        weights = alive * (1 - distrust * (step.uncertainty >= 1))
        features += weights @ space.features(space.points(step))
        alive *= ~step.ended
    return 1 - space.mmd(features / (steps * len(alive))) / space.mmd(0 * features)
