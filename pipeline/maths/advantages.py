"""Generalised advantages (Schulman et al., 2016), and tree backup (Precup et al., 2000)."""

import torch
from torch import Tensor


def generalised_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: float,
    trace_decay: float | Tensor,
) -> Tensor:
    """Compute (T, B) advantages. Truncated steps bootstrap, and terminated ones do not."""
    advantages = rewards + discount * next_values.masked_fill(terminated, 0) - values
    carry = discount * trace_decay * ~(terminated | truncated)
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += carry[t] * advantages[t + 1]
    return advantages


def tree_backup(
    rewards: Tensor,
    action_values: Tensor,
    next_values: Tensor,
    chances: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: float,
) -> Tensor:
    """Compute (T, B) targets for the taken actions. Later errors are weighted by their chance."""
    decay = chances.roll(-1, 0)
    return action_values + generalised_advantages(
        rewards, action_values, next_values, terminated, truncated, discount, decay
    )


def standardise(values: Tensor) -> Tensor:
    std, mean = torch.std_mean(values, correction=0)
    return (values - mean) / (std + 1e-8)
