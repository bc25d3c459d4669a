"""Task suites that come as extras: dm_control, MiniGrid and Meta-World."""

import importlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit, TransformObservation

from ..core.extras import import_extra

Env = gymnasium.Env[Any, Any]
_METAWORLD = "Meta-World/"
_KEPT_VIEWS = 256


class _Reseeded(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It seeds each episode from a Gymnasium generator, which `Simulator` can store and restore."""

    def __init__(self, env: Env, start: Callable[[int], Any]):
        super().__init__(env)
        self._start, self._draws = start, gymnasium.utils.seeding.np_random()[0]

    @property  # type: ignore[misc]
    def np_random(self) -> Any:
        return self._draws

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            self._draws = gymnasium.utils.seeding.np_random(seed)[0]
        return self._start(int(self._draws.integers(2**32)))


def make_registered(env_id: str, kwargs: Mapping[str, Any], horizon: int | None) -> Env:
    return gymnasium.make(env_id, horizon, disable_env_checker=True, **kwargs)


def _dm_control(env_id: str, kwargs: Mapping[str, Any], horizon: int | None) -> Env:
    env = make_registered(env_id, kwargs, horizon)
    return _Reseeded(env, lambda seed: env.reset(seed=seed))


def _minigrid(env_id: str, kwargs: Mapping[str, Any], horizon: int | None) -> Env:
    """Make a task that observes the agent's own view, as pixels."""
    env: Any = make_registered(env_id, kwargs, None)
    wrappers = importlib.import_module("minigrid.wrappers")
    drawn = wrappers.RGBImgPartialObsWrapper(env, kwargs.get("tile_size", 8))

    # Drawing takes longer than a step does, and the picture depends only on the coded view.
    @lru_cache(_KEPT_VIEWS)
    def picture(_: bytes) -> Any:
        return drawn.observation({})["image"]

    pixels: Env = TransformObservation(
        env, lambda x: picture(x["image"].tobytes()).copy(), drawn.observation_space["image"]
    )
    return TimeLimit(pixels, horizon or env.unwrapped.max_steps)


def _metaworld(env_id: str, kwargs: Mapping[str, Any], horizon: int | None) -> Env:
    """Make a task whose goal is observed, and is drawn anew for each episode."""
    name = f"{env_id.removeprefix(_METAWORLD)}-goal-observable"
    env = importlib.import_module("metaworld").ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[name](
        0, **kwargs
    )
    env._freeze_rand_vec, env.seeded_rand_vec = False, True

    def start(seed: int) -> Any:
        env.seed(seed)  # Its `reset` ignores a seed.
        return env.reset()

    return TimeLimit(_Reseeded(env, start), horizon or env.max_path_length)


@dataclass(frozen=True)
class Suite:
    prefix: str
    modules: tuple[str, ...]
    extra: str | None  # The usual environment cannot hold every suite.
    advice: str
    make: Callable[[str, Mapping[str, Any], int | None], Env]

    def task_ids(self) -> list[str]:
        # dm_control would otherwise look for a display. Whatever draws has chosen by now.
        os.environ.setdefault("MUJOCO_GL", "disable")
        modules = [import_extra(name, self.extra, self.advice) for name in self.modules]
        if self.prefix == _METAWORLD:
            return [self.prefix + name for name in modules[0].ALL_V3_ENVIRONMENTS]
        return [name for name in gymnasium.registry if name.startswith(self.prefix)]


_SUITES = (
    Suite(
        "dm_control/",
        ("dm_control", "shimmy"),
        "dm-control",
        "pip install 'shimmy[dm-control]'",
        _dm_control,
    ),
    Suite("MiniGrid-", ("minigrid",), "minigrid", "pip install minigrid", _minigrid),
    Suite(
        _METAWORLD,
        ("metaworld",),
        None,
        "put UNDERSTUDY_LOCK=metaworld before ./run, which installs it with the older MuJoCo that "
        "it needs; or pip install metaworld",
        _metaworld,
    ),
)


def suite_of(name: str) -> Suite | None:
    return next((suite for suite in _SUITES if name.startswith(suite.prefix)), None)
