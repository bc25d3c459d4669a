"""Tasks that only the benchmarks need."""

from typing import Any

import gymnasium
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation


def cartpole_without_velocities() -> gymnasium.Env[Any, Any]:
    env = gymnasium.make("CartPole-v1")
    full = env.observation_space
    assert isinstance(full, Box)
    return TransformObservation(env, lambda x: x[::2], Box(full.low[::2], full.high[::2]))
