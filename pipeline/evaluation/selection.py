"""Offline selection: judge a policy by the data and the model alone."""

from collections.abc import Sequence

import torch

from ..core.protocols import BatchEnv, Policy
from ..rewards.space import MatchingSpace

MARGIN = 0.01  # Scores that close differ by the trial's luck.
LIKE_THE_EXPERT = 0.95


def has_plateaued(
    scores: Sequence[float],
    patience: int | None,
    least: float = LIKE_THE_EXPERT,
    margin: float = MARGIN,
) -> bool:
    """A policy that still scores below `least` often improves again after a long pause."""
    if patience is None or len(scores) <= patience:
        return False
    earlier, latest = scores[:-patience], scores[-patience:]
    return min(latest) > least and max(latest) < max(earlier) + margin


@torch.inference_mode()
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
