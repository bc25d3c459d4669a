"""MILO's reward: look like the expert, where the model can be trusted."""

from typing import ClassVar

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout
from .config import RewardConfig
from .space import MatchingSpace

_MOMENT_ROWS, _REFIT_EVERY = 4096, 4
_NEAREST_SHARE = 0.2  # The rest of the mixed reward is the MMD.
_MOST_WHITENED = 4096  # features


class ImitationReward(Stateful):
    """Gradients pass from the rewards to the steps, but not through what is fitted to them."""

    state_fields: ClassVar[tuple[str, ...]] = ("_policy_features", "_covariance")

    def __init__(self, space: MatchingSpace, config: RewardConfig):
        self._space, self._config = space, config
        self._policy_features: Tensor | None = None
        self._covariance: Tensor | None = None
        whitens = config.form == "positive" and config.features <= _MOST_WHITENED
        self._ridge = config.whitening_ridge if whitens else None
        if self._ridge:
            self._expert_covariance = self._moments(space.expert_points)[1]

    def _moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The features' mean and covariance. An odd stride meets every member's episodes."""
        features = self._space.features(points[:: len(points) // _MOMENT_ROWS | 1])
        features -= (mean := features.mean(0))
        return mean, features.T @ features / len(features)

    def _averaged(self, new: Tensor, old: Tensor | None) -> Tensor:
        return new if old is None else new.lerp(old, self._config.feature_memory)

    def _refit(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The policy's mean features, and the cost's weights that best tell it from the expert.

        Those are the gap between their mean features. Whitened, they are the kernel Fisher
        discriminant (Harchaoui et al., 2007), which also sees a small gap that is steady.
        """
        if not self._ridge:
            features = self._space.mean_features(points)
            return features, self._gap(features)
        features, covariance = self._moments(points)
        self._covariance = self._averaged(covariance, self._covariance)
        pooled = self._covariance + self._expert_covariance
        pooled.diagonal().add_(self._ridge * pooled.diagonal().sum() + 1e-9)
        factor = torch.linalg.cholesky_ex(pooled).L
        return features, torch.cholesky_solve(self._gap(features)[:, None], factor)[:, 0]

    def _gap(self, features: Tensor) -> Tensor:
        self._policy_features = self._averaged(features, self._policy_features)
        return self._policy_features - self._space.expert_features

    def _mmd_reward(self, points: Tensor, witness: Tensor) -> Tensor:
        cost = self._space.project(points, witness)
        if self._config.form == "published":
            return -cost.clamp(-1, 0)
        std, mean = torch.std_mean(-cost.detach(), correction=0)
        return torch.sigmoid((-cost - mean) / (std + 1e-8))

    def _imitation(self, points: Tensor, witness: Tensor) -> Tensor:
        match self._config.kind:
            case "mmd":
                return self._mmd_reward(points, witness)
            case "nearest":
                return self._space.nearness(points)
            case "constant":
                return torch.ones_like(points[:, 0])
        # Both parts then average a half, however near the policy is.
        nearest = self._space.nearness(points)
        nearest = nearest / (2 * nearest.detach().mean() + 1e-9)
        return self._mmd_reward(points, witness).lerp(nearest, _NEAREST_SHARE)

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        config, space = self._config, self._space
        points = space.points(rollout)
        features, witness = self._refit(points.detach())
        imitation = self._imitation(points, witness).view_as(rollout.uncertainty)
        weight, capped = config.penalty_weight, rollout.uncertainty.clamp(max=1)
        if config.form == "published":
            imitation, penalty = (1 - weight) * imitation, weight * capped
        else:
            penalty = imitation * weight * capped
        # Without this, a few steps through states that the model never saw would cost very little.
        penalty += (
            config.excess_penalty * (rollout.uncertainty - config.tolerated_uncertainty).relu()
        )
        mmd, uncertainty = space.mmd(features), float(capped.detach().mean())
        return imitation - penalty + config.survival_bonus, {
            "imitation_reward": float(imitation.detach().mean()),
            "penalty": float(penalty.detach().mean()),
            "uncertainty": uncertainty,
            "mmd": mmd,
            "penalised_mmd": (1 - weight) * mmd + weight * uncertainty,
        }


class SmallBatchReward(ImitationReward):
    """Refits only on every few rollouts, since a refit costs more than a small rollout does."""

    state_fields = (*ImitationReward.state_fields, "_fit", "_rollouts")
    _rollouts = 0
    _fit: tuple[Tensor, ...] = ()

    def _refit(self, points: Tensor) -> tuple[Tensor, Tensor]:
        if self._rollouts % _REFIT_EVERY == 0:
            self._fit = super()._refit(points)
        self._rollouts += 1
        return self._fit[0], self._fit[1]
