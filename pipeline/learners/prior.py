"""A pull towards the first policy, which keeps a gait where the logs have made the model right."""

import copy

import torch
from torch import Tensor

from ..core.types import Demonstrations
from ..nets.policy import GaussianPolicy

# Both are in units in which the actions' bounds are -1 and 1.
_SMALLEST_GAP, _COMPARED_BOUND = 0.05, 1.2
_EVERY = 7  # An odd stride meets every episode of a rollout.


class Prior:
    """A Gaussian around the first policy's actions, as wide as their gap to the expert's.

    The policy may then move as far as imitation calls for. A first policy that is already near the
    expert is held tightly, since moving further could only fit the model's faults.
    """

    @torch.no_grad()
    def __init__(self, start: GaussianPolicy, expert: Demonstrations, weight: float):
        self._start = copy.deepcopy(start).requires_grad_(False)
        gaps = start.unit_mean(expert.observations).clamp(-1, 1) - start.to_units(expert.actions)
        self._weight = weight / gaps.square().mean().clamp(min=_SMALLEST_GAP**2)

    def penalty(self, policy: torch.nn.Module, features: Tensor) -> Tensor:
        """Means that both lie well beyond a bound act alike, so they count as equal."""
        assert isinstance(policy, GaussianPolicy)
        rows = features.flatten(0, -2)[::_EVERY]
        now, before = (
            x.net(rows).clamp(-_COMPARED_BOUND, _COMPARED_BOUND) for x in (policy, self._start)
        )
        squares: Tensor = (now - before).square().sum(-1).mean()
        return self._weight * squares
