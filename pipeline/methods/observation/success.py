"""How near an episode comes to the expert's, judged without rewards."""

import math
from statistics import fmean

import torch

from ...core.types import Demonstrations, Transitions
from ...maths.kernels import RandomFeatures
from ...nets.normaliser import Normaliser
from .config import SuccessConfig, SuccessRule

_FEATURES, _ROWS_AT_ONCE = 512, 4096


def infer_rule(expert_length: float, random_length: float, expert_ends: bool) -> SuccessRule:
    """`expert_ends` says that the task ended the expert's episodes, and not their recorder."""
    if expert_length > 2 * random_length:
        return "lasts"
    return "arrives" if expert_ends and expert_length < 0.9 * random_length else "resembles"


class Judge:
    def __init__(
        self,
        config: SuccessConfig,
        expert: Demonstrations,
        expert_length: float,
        expert_ends: bool,
        random: list[Transitions],
        generator: torch.Generator,
    ):
        self._bar, self._random_length = config.bar, fmean(map(len, random))
        self._gain = max(1.0, abs(expert_length - self._random_length))
        self.rule = config.rule or infer_rule(expert_length, self._random_length, expert_ends)
        if self.rule == "resembles":
            size = expert.observations.shape[1]
            self._normaliser = Normaliser(size).to(generator.device)
            self._normaliser.blend(expert.observations, weight=1)
            self._features = RandomFeatures(size, _FEATURES, math.sqrt(size), generator)
            self._target = self._mean_features(expert)
            self._random_distance = fmean(map(self._distance, random))

    def _mean_features(self, steps: Demonstrations | Transitions) -> torch.Tensor:
        parts = steps.observations.split(_ROWS_AT_ONCE)
        sums = [self._features(self._normaliser.clipped(x)).sum(0) for x in parts]
        return torch.stack(sums).sum(0) / len(steps)

    def _distance(self, episode: Transitions) -> float:
        """Return the MMD between the episode's states and the expert's."""
        return float(torch.linalg.vector_norm(self._mean_features(episode) - self._target))

    def progress(self, episode: Transitions) -> float:
        """Rate the episode, with about 0 for random actions and 1 for the expert."""
        if self.rule == "resembles":
            return 1 - self._distance(episode) / max(self._random_distance, 1e-9)
        longer = (len(episode) - self._random_length) / self._gain
        return longer if self.rule == "lasts" else -longer

    def succeeded(self, episode: Transitions) -> bool:
        if self.rule == "arrives":
            return bool(episode.terminated[-1])
        return self.progress(episode) >= self._bar
