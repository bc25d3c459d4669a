"""A learned model as a Gymnasium environment."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..core.task import Task


class Episode(Protocol):
    def observe(self) -> NDArray[np.float64]: ...

    def advance(self, action: Any) -> tuple[float, bool, bool]: ...


class LearnedEnv(gymnasium.Env[Any, Any]):
    """Observations stay within `limits`. Discrete actions are places in `choices`."""

    def __init__(
        self,
        task: Task,
        limits: NDArray[np.float64],
        choices: Sequence[int],
        begin: Callable[[np.random.Generator], Episode],
    ):
        self._begin, self._choices = begin, choices
        self._episode: Episode | None = None
        dtype = np.float64 if any(task.centring.origin) else np.float32
        self._limits = limits.astype(dtype)
        self.observation_space = spaces.Box(*self._limits, dtype=dtype)
        low, high = np.array([task.action_low, task.action_high], np.float32)
        self.action_space = spaces.Discrete(len(choices)) if choices else spaces.Box(low, high)

    def _observe(self, episode: Episode) -> NDArray[Any]:
        return np.asarray(episode.observe().astype(self._limits.dtype).clip(*self._limits))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._episode = self._begin(self.np_random)
        return self._observe(self._episode), {}

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        outcome = self._episode.advance(self._choices[action] if self._choices else action)
        return self._observe(self._episode), *outcome, {}
