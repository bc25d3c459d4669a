"""Reward normalisation, so that one set of learning rates suits rewards of any size."""

import torch
from torch import Tensor

from ..core.protocols import Reward
from ..core.state import Stateful
from ..core.types import Metrics, Rollout

_LIMIT = 10.0


class ScaledReward(Stateful):
    """Divide the rewards of `source`, or the rollout's, by the running std of their returns."""

    state_fields = ("_sums", "_moments", "_source")

    def __init__(self, discount: float, device: torch.device, source: Reward | None = None):
        self._discount, self._source = discount, source
        self._sums = torch.zeros((), dtype=torch.float64, device=device)
        self._moments = self._sums.new_zeros(3)  # the count, total and total square of those sums

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        rewards, metrics = self._source.relabel(rollout) if self._source else (rollout.rewards, {})
        sums, carries = rewards.double(), self._discount * ~rollout.ended
        for row, carry in zip(sums, carries, strict=True):
            self._sums = row.add_(self._sums) * carry
        self._moments += torch.stack([(sums**power).sum() for power in range(3)])
        _, mean, square = self._moments / self._moments[0]
        # The floor is for rewards that have not varied yet, whose std is 0.
        std = (square - mean**2).clamp(min=0.01 * square + 1e-16).sqrt()
        return (rewards / std.float()).clamp(-_LIMIT, _LIMIT), metrics
