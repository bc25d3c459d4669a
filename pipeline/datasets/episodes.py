"""Recorded episodes in one layout, whatever file they came from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Episodes:
    """N steps, episode after episode. `columns.assemble` builds and checks one."""

    layout: str
    observations: Array  # (N, O) float32
    actions: Array  # (N, A) float32
    rewards: Array | None  # (N,) float64
    stored_successors: Array | None  # (N, O); without them, the next row serves within an episode
    has_successor: Array  # (N,) bool; false only on an episode's last step
    terminated: Array  # (N,) bool
    lengths: Array  # (E,) int
    last_is_finished: bool  # false when the file stops in mid-episode
    env_id: str | None = None
    warnings: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.observations)

    @property
    def starts(self) -> Array:
        starts: Array = np.cumsum(self.lengths) - self.lengths
        return starts

    def next_observations(self, rows: Array) -> Array:
        """Meaningful only where `has_successor`."""
        if self.stored_successors is not None:
            return np.take(self.stored_successors, rows, axis=0)
        return np.take(self.observations, rows + self.has_successor[rows], axis=0)

    def mean_return(self, longest: int | None = None) -> float | None:
        """Over finished episodes of at most `longest` steps. None without rewards or any such."""
        counted = self.lengths <= (longest or len(self))
        counted[-1] &= self.last_is_finished
        if self.rewards is None or not counted.any():
            return None
        return float(np.add.reduceat(self.rewards, self.starts)[counted].mean())

    def summary(self, longest: int | None = None) -> dict[str, Any]:
        return {
            "format": self.layout,
            "env_id": self.env_id,
            "episodes": len(self.lengths),
            "steps": len(self),
            "transitions": int(self.has_successor.sum()),
            "mean_return": self.mean_return(longest),
            "warnings": self.warnings,
        }
