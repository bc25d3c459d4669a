"""Inverse dynamics: which action led from one observation to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..core.task import Task
from ..core.types import Demonstrations, Metrics, Transitions
from .policy import policy_for
from .weights import StoredModule

_ROWS_AT_ONCE = 1024


class InverseModel(StoredModule):
    """It acts like a policy on an observation and its change. Pictures share one encoder."""

    kind = "inverse_model"
    # The mean squared error of each continuous action on held-out steps, with bounds of -1 and 1.
    error: Tensor

    def __init__(
        self,
        task: Mapping[str, Any],
        hidden: Sequence[int],
        generator: torch.Generator,
        trunk: Mapping[str, Any] | None = None,
    ):
        super().__init__(task=dict(task), hidden=list(hidden), trunk=dict(trunk or {}))
        self._task = own = Task.from_record(task)
        paired = replace(own, observation_size=2 * own.observation_size, observation_parts={})
        trunk = {**(trunk or {}), "frames": 2} if own.image_shape else trunk
        self.head = policy_for(paired, hidden, generator, trunk=trunk)
        self.register_buffer("error", torch.zeros(own.action_size))

    def pairs(self, steps: Transitions | Demonstrations) -> Tensor:
        return torch.cat([steps.observations, steps.next_observations - steps.observations], -1)

    def loss(self, steps: Transitions) -> Tensor:
        return self.head.robust_loss(self.head.outputs(self.pairs(steps)), steps.actions)

    @torch.no_grad()
    def label(
        self, steps: Transitions | Demonstrations, generator: torch.Generator | None = None
    ) -> Tensor:
        """Infer the likeliest actions, or draw them if there is a generator.

        As in CILO (Gavenski et al., 2024), the noise's deviation is the mean squared error itself
        and not its root, so exploration fades quickly as the model improves.
        """
        is_discrete, parts = self._task.is_discrete, steps.split(_ROWS_AT_ONCE)
        choosing = generator if is_discrete else None
        actions = torch.cat([self.head.act(self.pairs(part), choosing)[0] for part in parts])
        if is_discrete or generator is None:
            return actions
        low, high = self._task.action_bounds(actions.device)
        noise = torch.randn(actions.shape, generator=generator, device=actions.device)
        return (actions + noise * self.error * (high - low) / 2).clamp(low, high)

    def validate(self, holdout: Transitions) -> Metrics:
        labels = self.label(holdout)
        if self._task.is_discrete:
            return {"inverse_accuracy": float((labels * holdout.actions).sum(-1).mean())}
        misses = self.head.to_units(labels) - self.head.to_units(holdout.actions)
        self.error = misses.square().mean(0)
        return {"inverse_error": float(self.error.mean().sqrt())}
