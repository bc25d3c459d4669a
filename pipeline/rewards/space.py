"""The standardised space in which the policy's steps are compared with the expert's."""

import math

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.seeds import random_subset
from ..core.statistics import Statistics
from ..core.types import Demonstrations, Transitions
from ..core.window import Window
from ..maths.kernels import RandomFeatures, nearest_distances, quantile
from ..maths.linear import median_slopes
from ..nets.normaliser import Normaliser
from .config import RewardConfig

_BANDWIDTH_ROWS, _NEAREST_ROWS = 2000, 1000
_SMALLEST_BANDWIDTH = 1e-3
_ROWS_AT_ONCE = 2048


class MatchingSpace:
    """Maps steps to points for comparison. Of a window, only the present and last change count.

    Inputs are left out, and the other columns are taken relative to what the expert's would be at
    those inputs. So following one set-point looks like following any other.
    """

    def __init__(
        self,
        expert: Demonstrations,
        statistics: Statistics,
        config: RewardConfig,
        generator: torch.Generator,
        window: Window | None = None,
    ):
        if not expert:
            raise UnderstudyError("data.expert: this method needs an expert, and takes no goal")
        self._states = Normaliser.from_moments(statistics.observations).to(generator.device)
        self._actions = Normaliser.from_moments(statistics.actions).to(generator.device)
        window = window or Window(len(statistics.observations.mean), 0)
        self._given = window.input_columns
        # At a new set-point, the expert's states can be inferred, but not its actions.
        usual = "sa" if expert.has_actions else "ss" if expert.has_successor.sum() >= 2 else "s"
        self._input = config.input or ("s" if self._given else usual)
        self._matched = [x for x in range(window.motion_size) if x not in self._given]
        if self._given:
            slopes = self._slopes_at_rest(expert)
            self._state_slopes, self._action_slopes = slopes.tensor_split([len(self._matched)], 1)
        if "a" in self._input and not expert.has_actions:
            raise UnderstudyError(
                f"reward.input is {config.input}, but the expert data has no 'actions': use s or ss"
            )
        if self._input in ("ss", "sas"):
            expert = expert[expert.has_successor]
            if len(expert) < 2:
                raise UnderstudyError(
                    f"reward.input is {config.input}, but the expert data has no "
                    "next_observations: use s or sa"
                )
        self.expert_points = self.points(expert)
        size = self.expert_points.shape[1]
        sample = self.expert_points[random_subset(len(expert), _BANDWIDTH_ROWS, generator)]
        self._nearest = (
            self.expert_points if len(expert) <= _NEAREST_ROWS else sample[:_NEAREST_ROWS]
        )
        self.bandwidth = max(
            quantile(torch.pdist(sample), config.bandwidth_quantile),
            config.min_bandwidth * math.sqrt(size),
            _SMALLEST_BANDWIDTH,
        )
        self.features = RandomFeatures(size, config.features, self.bandwidth, generator)
        self.expert_features = self.mean_features(self.expert_points)

    def _slopes_at_rest(self, expert: Demonstrations) -> Tensor:
        """Fit how the matched columns and the actions depend on the inputs when at rest.

        The changes are regressors too. Otherwise a system that is still on its way to a set-point
        would seem to stop short of it.
        """
        moving = expert[expert.has_successor]
        steps = moving if 2 * len(moving) > len(expert) else expert
        rows, later = self._states(steps.observations), self._states(steps.next_observations)
        changes = (later - rows)[:, self._matched if steps is moving else []]
        regressors = [rows[:, self._given], changes / changes.std(0).clamp(min=1e-6)]
        actions = self._actions(steps.actions) if steps.has_actions else steps.actions
        followers = torch.cat([rows[:, self._matched], actions], 1)
        return median_slopes(torch.cat(regressors, 1), followers)[: len(self._given)]

    def states(self, observations: Tensor) -> Tensor:
        rows: Tensor = self._states(observations)
        if not self._given:
            return rows[..., : len(self._matched)]
        return rows[..., self._matched] - rows[..., self._given] @ self._state_slopes

    def points(self, steps: Transitions | Demonstrations) -> Tensor:
        """Return one point for each step, whatever the leading dimensions."""
        parts = [self.states(steps.observations)]
        if "a" in self._input:
            parts.append(self._actions(steps.actions))
            if self._given:
                parts[-1] -= (
                    self._states(steps.observations)[..., self._given] @ self._action_slopes
                )
        if self._input in ("ss", "sas"):
            parts.append(self.states(steps.next_observations))
        return torch.cat(parts, -1).flatten(0, -2)

    def mean_features(self, points: Tensor) -> Tensor:
        sums = [self.features(chunk).sum(0) for chunk in points.split(_ROWS_AT_ONCE)]
        return torch.stack(sums).sum(0) / len(points)

    def project(self, points: Tensor, witness: Tensor) -> Tensor:
        """witness . phi(x) for every row."""
        return torch.cat([self.features(chunk) @ witness for chunk in points.split(_ROWS_AT_ONCE)])

    def distances(self, points: Tensor) -> Tensor:
        """Return each row's distance from the nearest expert pair."""
        return nearest_distances(points, self._nearest)

    def nearness(self, points: Tensor) -> Tensor:
        """Return 1 at an expert pair, and less with the distance from the nearest one."""
        return torch.exp(-self.distances(points) / self.bandwidth)

    def mmd(self, mean_features: Tensor) -> float:
        """The squared maximum mean discrepancy from the expert."""
        return float((mean_features - self.expert_features).square().sum())
