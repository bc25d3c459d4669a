"""What a planner sees of a system: where sequences of actions would lead."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from .types import Batch


@dataclass(frozen=True)
class Futures(Batch):
    """N predicted paths of H steps. A state is whatever the world needs to go on from there."""

    states: Tensor  # (N, H + 1, S), from the start on
    actions: Tensor  # (N, H, A)
    rewards: Tensor  # (N, H); 0 after a termination
    alive: Tensor  # (N, H + 1) bool: no termination has come up to this state

    def first(self, steps: int) -> "Futures":
        ends = slice(steps + 1)
        return Futures(
            self.states[:, ends],
            self.actions[:, :steps],
            self.rewards[:, :steps],
            self.alive[:, ends],
        )


class World(Protocol):
    def unroll(self, states: Tensor, actions: Tensor) -> Futures:
        """Predict where (N, H, A) actions, within their bounds, lead from (N, S) states."""
