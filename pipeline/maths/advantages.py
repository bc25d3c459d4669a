"""Generalised advantage estimation (Schulman et al., 2016)."""

import torch
from torch import Tensor


def generalised_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: float,
    trace_decay: float,
) -> Tensor:
    """All (T, B). A truncated step bootstraps from `next_values`; a terminated one does not."""
    advantages = rewards + discount * next_values.masked_fill(terminated, 0) - values
    carry = discount * trace_decay * ~(terminated | truncated)
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += carry[t] * advantages[t + 1]
    return advantages


def standardise(values: Tensor) -> Tensor:
    std, mean = torch.std_mean(values, correction=0)
    return (values - mean) / (std + 1e-8)
