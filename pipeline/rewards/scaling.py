"""Reward normalisation, so that one set of learning rates suits rewards of any size."""

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout

_LIMIT = 10.0


class ScaledReward(Stateful):
    """The rollout's rewards over the running std of their discounted sums."""

    changing = ("_sums", "_moments")

    def __init__(self, discount: float, device: torch.device):
        self._discount = discount
        self._sums = torch.zeros((), dtype=torch.float64, device=device)
        self._moments = self._sums.new_zeros(3)  # the count, total and total square of those sums

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        sums, carries = rollout.rewards.double(), self._discount * ~rollout.ended
        for row, carry in zip(sums, carries, strict=True):
            self._sums = row.add_(self._sums) * carry
        self._moments += torch.stack([(sums**power).sum() for power in range(3)])
        _, mean, square = self._moments / self._moments[0]
        # The floor is for rewards that have not varied yet, whose std is 0.
        std = (square - mean**2).clamp(min=0.01 * square + 1e-16).sqrt()
        return (rollout.rewards / std.float()).clamp(-_LIMIT, _LIMIT), {}
