"""MILO's reward: look like the expert, where the model can be trusted."""

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout
from ..maths.advantages import standardise
from ..maths.kernels import nearest_distances
from .config import RewardConfig
from .space import MatchingSpace


class ImitationReward(Stateful):
    state_fields = ("_policy_features",)

    def __init__(self, space: MatchingSpace, config: RewardConfig):
        self._space, self._config = space, config
        self._policy_features: Tensor | None = None

    def _mmd_reward(self, points: Tensor, features: Tensor) -> Tensor:
        """The cost that best tells policy from expert has a closed form: their feature gap."""
        if self._policy_features is not None:
            features = features.lerp(self._policy_features, self._config.feature_memory)
        self._policy_features = features
        cost = self._space.project(points, features - self._space.expert_features)
        if self._config.form == "published":
            return -cost.clamp(-1, 0)
        return torch.sigmoid(standardise(-cost))

    def _nearest_reward(self, points: Tensor) -> Tensor:
        space = self._space
        return torch.exp(-nearest_distances(points, space.expert_points) / space.bandwidth)

    def _imitation(self, points: Tensor, features: Tensor) -> Tensor:
        match self._config.kind:
            case "mmd":
                return self._mmd_reward(points, features)
            case "nearest":
                return self._nearest_reward(points)
            case "constant":
                return torch.ones_like(points[:, 0])
        # Both parts then average a half, however near the policy is.
        nearest = self._nearest_reward(points)
        return (self._mmd_reward(points, features) + nearest / (2 * nearest.mean() + 1e-9)) / 2

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        config, space = self._config, self._space
        points = space.points(rollout)
        features = space.mean_features(points)
        imitation = self._imitation(points, features).view_as(rollout.uncertainty)
        weight, uncertainty = config.penalty_weight, float(rollout.uncertainty.mean())
        if config.form == "published":
            imitation, penalty = (1 - weight) * imitation, weight * rollout.uncertainty
        else:
            penalty = imitation * weight * rollout.uncertainty
        mmd = space.mmd(features)
        return imitation - penalty, {
            "imitation_reward": float(imitation.mean()),
            "penalty": float(penalty.mean()),
            "uncertainty": uncertainty,
            "mmd": mmd,
            "penalised_mmd": (1 - weight) * mmd + weight * uncertainty,
        }
