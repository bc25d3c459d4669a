"""What is known about a control problem without running it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .types import Transitions


@dataclass(frozen=True)
class HealthyRange:
    """The episode goes on while these observation columns stay strictly inside (low, high)."""

    columns: slice
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Task:
    name: str
    env_id: str
    observation_size: int
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    horizon: int
    healthy: tuple[HealthyRange, ...] = ()
    # The task's reward as far as observations show it. It is logged and never learned from.
    estimate_reward: Callable[[Transitions], Tensor] | None = None

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    def action_bounds(self, device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:
        low, high = torch.tensor([self.action_low, self.action_high], device=device)
        return low, high

    def terminated(self, observations: Tensor) -> Tensor:
        """(..., O) -> (...) bool."""
        alive = torch.ones_like(observations[..., 0], dtype=torch.bool)
        for rule in self.healthy:
            values = observations[..., rule.columns]
            alive &= ((values > rule.low) & (values < rule.high)).all(-1)
        return ~alive
