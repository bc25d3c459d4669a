"""The standardised space in which the policy's steps are compared with the expert's."""

import math

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.seeds import random_subset
from ..core.statistics import Statistics
from ..core.types import Demonstrations, Transitions
from ..maths.kernels import RandomFeatures, nearest_distances, quantile
from ..nets.normaliser import Normaliser
from .config import RewardConfig

_BANDWIDTH_ROWS = 2000
_SMALLEST_BANDWIDTH = 1e-3
_ROWS_AT_ONCE = 2048


class MatchingSpace:
    def __init__(
        self,
        expert: Demonstrations,
        statistics: Statistics,
        config: RewardConfig,
        generator: torch.Generator,
    ):
        self._input = config.input
        self._states = Normaliser.from_moments(statistics.observations).to(generator.device)
        self._actions = Normaliser.from_moments(statistics.actions).to(generator.device)
        if "a" in config.input and not expert.has_actions:
            raise UnderstudyError(
                f"reward.input is {config.input}, but the expert data has no 'actions': use s or ss"
            )
        if config.input in ("ss", "sas"):
            expert = expert[expert.has_successor]
            if len(expert) < 2:
                raise UnderstudyError(
                    f"reward.input is {config.input}, but the expert data has no "
                    "next_observations: use s or sa"
                )
        self.expert_points = self.points(expert)
        size = self.expert_points.shape[1]
        sample = self.expert_points[random_subset(len(expert), _BANDWIDTH_ROWS, generator)]
        self.bandwidth = max(
            quantile(torch.pdist(sample), config.bandwidth_quantile),
            config.min_bandwidth * math.sqrt(size),
            _SMALLEST_BANDWIDTH,
        )
        self.features = RandomFeatures(size, config.features, self.bandwidth, generator)
        self.expert_features = self.mean_features(self.expert_points)

    def points(self, steps: Transitions | Demonstrations) -> Tensor:
        """One row per step, whatever the leading dimensions."""
        parts = [self._states(steps.observations)]
        if "a" in self._input:
            parts.append(self._actions(steps.actions))
        if self._input in ("ss", "sas"):
            parts.append(self._states(steps.next_observations))
        return torch.cat(parts, -1).flatten(0, -2)

    def mean_features(self, points: Tensor) -> Tensor:
        sums = [self.features(chunk).sum(0) for chunk in points.split(_ROWS_AT_ONCE)]
        return torch.stack(sums).sum(0) / len(points)

    def project(self, points: Tensor, witness: Tensor) -> Tensor:
        """witness . phi(x) for every row."""
        return torch.cat([self.features(chunk) @ witness for chunk in points.split(_ROWS_AT_ONCE)])

    def nearness(self, points: Tensor) -> Tensor:
        """1 at an expert pair, and falling with the distance from the nearest."""
        return torch.exp(-nearest_distances(points, self.expert_points) / self.bandwidth)

    def mmd(self, mean_features: Tensor) -> float:
        """The squared maximum mean discrepancy from the expert."""
        return float((mean_features - self.expert_features).square().sum())
