"""How little planning will do: the two rules of Adaptive Online Planning (Lu et al., 2019)."""

import torch
from torch import Tensor


def bellman_errors(rewards: Tensor, values: Tensor, discount: float) -> Tensor:
    """Return how far each of H states' values is from what the rest of the path pays."""
    steps = torch.arange(len(values))
    ahead = steps - steps[:-1, None]
    weights = torch.where(ahead >= 0, discount ** ahead.abs(), 0)
    return (weights @ torch.cat([rewards, values[-1:]]) - values[:-1]).abs()


def needed_horizon(errors: Tensor, limit: float) -> int:
    """Count the steps up to the last state whose value cannot be trusted."""
    return 1 + max((errors > limit).nonzero()[:, 0].tolist(), default=0)


def relative_gain(new: float, old: float) -> float:
    return (new - old) / (abs(old) + 1e-6)
