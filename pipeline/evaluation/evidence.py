"""Figures that bear on whether a policy will hold up. None needs a simulator or a reward."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ..core.protocols import Policy
from ..core.types import Metrics, Step, Transitions, thinned
from ..dynamics.ensemble import Ensemble
from ..dynamics.model_env import ModelEnv
from ..maths.linear import ridge
from ..rewards.space import MatchingSpace

_LINEAR_ROWS = 50_000
_FEATURES_EVERY = 7  # steps
_SMALLEST_VARIANCE = 1e-4  # in any direction, relative to the columns' own


class LinearModel:
    """The rival that a dynamics model has to match. It steps like an ensemble of one."""

    members = 1

    def __init__(self, train: Transitions, model: Ensemble):
        steps = thinned(train, _LINEAR_ROWS)
        inputs = torch.cat([steps.observations, steps.actions], -1)
        self._weights, self._bias, _ = ridge(inputs, model.recorded_changes(steps), 1e-9)
        self.observations, self.window = model.observations, model.window

    def advance(self, observations: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([observations, actions], -1).double()
        return (
            self.window.observations(observations) + (inputs @ self._weights + self._bias).float()
        )


class ExpertStates:
    """The Mahalanobis distance from the expert's states.

    It is strict in just the directions that the expert keeps small, such as the gap to a set-point.
    The reward's kernel is as wide in every direction, and barely sees those.
    """

    def __init__(self, states: Tensor, scale: Callable[[Tensor], Tensor]):
        self._scale, rows = scale, scale(states).double()
        self._centre = rows.mean(0)
        covariance = rows.T.cov(correction=min(1, len(rows) - 1))
        variances, directions = torch.linalg.eigh(torch.atleast_2d(covariance))
        self._whiten = directions / (variances.clamp(min=0) + _SMALLEST_VARIANCE).sqrt()
        self._usual = self._lengths(states).mean().clamp(min=1e-9)

    def _lengths(self, states: Tensor) -> Tensor:
        lengths: Tensor = ((self._scale(states).double() - self._centre) @ self._whiten).norm(
            dim=-1
        )
        return lengths

    def distances(self, states: Tensor) -> Tensor:
        """The expert's own average 1."""
        return (self._lengths(states) / self._usual).float()


def imagined_steps(
    env: ModelEnv, policies: Sequence[Policy], steps: int
) -> Iterator[tuple[Step, Tensor]]:
    """Each plays an equal share of the episodes, greedily and from the same starts.

    With each step comes a mask of the episodes that had not ended before it.
    """
    env.repeat_starts(len(policies))
    alive = torch.ones_like(env.observations[:, 0], dtype=torch.bool)
    for _ in range(steps):
        shares = zip(policies, env.observations.chunk(len(policies)), strict=True)
        step = env.step(torch.cat([policy.act(rows)[0] for policy, rows in shares]))
        yield step, alive
        alive = alive & ~step.ended


@torch.inference_mode()
def imagined_behaviour(
    env: ModelEnv,
    policies: Sequence[Policy],
    expert: ExpertStates,
    space: MatchingSpace,
    steps: int,
) -> list[Metrics]:
    """For each policy, how near it stays to the expert and how its episodes end."""
    count = len(policies)
    totals = env.observations.new_zeros(5, len(env.observations))
    features = env.observations.new_zeros(count, len(space.expert_features))
    distances = []
    for time, (step, alive) in enumerate(imagined_steps(env, policies, steps)):
        distances.append(expert.distances(step.observations).where(alive, torch.nan))
        facts = alive, distances[-1].nan_to_num(), step.uncertainty >= 1
        totals += alive * torch.stack([*facts, step.terminated, step.diverged & ~step.terminated])
        if time % _FEATURES_EVERY == 0:
            seen = alive[:, None] * space.features(space.points(step))
            features += seen.unflatten(0, (count, -1)).mean(1)
    features /= math.ceil(steps / _FEATURES_EVERY)
    means = totals.unflatten(1, (count, -1)).mean(2).T.tolist()
    medians = torch.stack(distances, 1).view(count, -1).nanmedian(1).values.tolist()
    return [
        {
            "distance": distance / lived,
            "median_distance": median,
            "likeness": 1 - space.mmd(own) / space.mmd(0 * own),
            "unsure": unsure / lived,
            "ended": ended,
            "ran_away": ran_away,
        }
        for (lived, distance, unsure, ended, ran_away), own, median in zip(
            means, features, medians, strict=True
        )
    ]
