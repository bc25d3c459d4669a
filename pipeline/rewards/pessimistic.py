"""A preference reward for use inside a learned model, where a policy must not exploit either."""

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout, Transitions, thinned
from ..maths.kernels import quantile
from ..nets.familiarity import Familiarity
from .config import PessimismConfig
from .reward_model import RewardModel

_LOGGED_ROWS = 50_000
_TAIL, _FARTHEST = 0.01, 10.0


class PessimisticReward(Stateful):
    """Answers fix neither a reward's zero nor its unit, so the logs' steps are made to span 0 to 1.

    Every step then pays, and an early end is a loss. With `ends_are_goals`, they span -1 to 0.
    """

    def __init__(
        self,
        model: RewardModel,
        logs: Transitions,
        config: PessimismConfig,
        ends_are_goals: bool,
        generator: torch.Generator,  # on the CPU
    ):
        self._model, self._config = model.requires_grad_(False), config
        self.floor = -1.0 if ends_are_goals else 0.0
        self._seen = model.config["inputs"] - logs.actions.shape[-1]
        logs = thinned(logs, _LOGGED_ROWS)
        states = logs.observations[:, : self._seen].cpu()
        near = Familiarity.fit(states[::2], states[1::2], states[:0], generator)
        self._familiarity, logged = near.to(logs.actions.device), self._raw(logs)
        self._centres = logged.mean(1)
        low, high = (quantile((logged.T - self._centres).mean(1), x) for x in (_TAIL, 1 - _TAIL))
        self._low, self._span = low, max(high - low, 1e-6)

    def _raw(self, steps: Transitions) -> Tensor:
        return self._model.each(steps.observations[..., : self._seen], steps.actions)

    def ratings(self, steps: Transitions) -> Tensor:
        """Return each member's scaled reward, (..., M), with no penalty."""
        centred = self._raw(steps).movedim(0, -1) - self._centres
        return (centred - self._low) / self._span + self.floor

    def distances(self, steps: Transitions) -> Tensor:
        """Measure the distance from the logs' states. One of those in a thousand lies beyond 1."""
        states = steps.observations[..., : self._seen]
        return self._familiarity.distances(states).clamp(max=_FARTHEST)

    def penalties(self, steps: Transitions, uncertainty: Tensor, ratings: Tensor) -> Tensor:
        """Members of either model may extrapolate alike, and then only the distance shows it."""
        config = self._config
        return (
            config.dynamics_penalty * (uncertainty - 1).relu()
            + config.reward_penalty * ratings.std(-1, correction=0)
            + config.distance_penalty * (self.distances(steps) - 1).relu()
        )

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        ratings = self.ratings(rollout)
        penalties = self.penalties(rollout, rollout.uncertainty, ratings)
        return ratings.mean(-1) - penalties, {
            "imagined_reward": float(ratings.mean()),
            "penalty": float(penalties.mean()),
            "uncertainty": float(rollout.uncertainty.clamp(max=1).mean()),
        }
