"""A reward for reaching new states, which raises their entropy (Liu and Abbeel, 2021)."""

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout
from ..maths.kernels import nearest_distances

_KEPT_STATES = 100_000


class NoveltyReward(Stateful):
    """Pay the distance to the `rank`-th nearest other state, over those distances' running std."""

    state_fields = ("_states", "_distances")

    def __init__(self, rank: int, device: torch.device):
        self._rank = rank
        self._states = self._distances = torch.empty(0, device=device)

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        states = rollout.next_observations.flatten(0, 1)
        self._states = torch.cat([self._states[-_KEPT_STATES:], states])
        # The nearest is the state itself.
        distances = nearest_distances(states, self._states, min(self._rank + 1, len(self._states)))
        self._distances = torch.cat([self._distances[-_KEPT_STATES:], distances])
        rewards = distances / self._distances.std(correction=0).clamp(min=1e-8)
        return rewards.view_as(rollout.rewards), {"novelty": float(distances.mean())}
