"""The seams between a source of experience, a reward and an update rule."""

from typing import Protocol

import torch
from torch import Tensor

from .types import Metrics, Rollout, Step


class Policy(Protocol):
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Return actions and the next recurrent state. It samples only if given a generator."""


class BatchEnv(Protocol):
    """Many episodes side by side. One that ends restarts at once."""

    @property
    def observations(self) -> Tensor: ...

    def step(self, actions: Tensor) -> Step: ...


class Dynamics(Protocol):
    @property
    def members(self) -> int: ...

    def predict(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each member's next observation (M, N, O), and their disagreement (N,)."""

    def saturate(self, observations: Tensor) -> Tensor:
        """Clip to what the system's sensors can report."""


class Reward(Protocol):
    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        """Refit to the rollout, then return its rewards (T, B)."""


class Learner(Protocol):
    @property
    def policy(self) -> Policy: ...

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        """Learn from one rollout. `progress` runs from 0 to 1 and drives schedules."""
