"""Between Gymnasium's spaces and the flat rows that everything else uses."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit
from numpy.typing import NDArray

from ..core.errors import UnderstudyError
from ..core.observations import flatten_observation
from ..core.task import Task
from .registry import Env, make_env

_MAX_CHANNELS = 32


def _leaves(space: spaces.Space[Any], key: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield each vector of a nested space, with its (2, width) bounds."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        is_dict = isinstance(space, spaces.Dict)
        for name in space.spaces if isinstance(space, spaces.Dict) else range(len(space)):
            inner = str(name) if is_dict else f"_index_{name}"
            yield from _leaves(space[name], f"{key}/{inner}" if key else inner)  # type: ignore[index]
    elif space.shape is not None and not (len(space.shape) > 1 and space.dtype == np.uint8):
        limits = (space.low, space.high) if isinstance(space, spaces.Box) else (-np.inf, np.inf)
        yield key, np.array([np.broadcast_to(x, space.shape).ravel() for x in limits], float)


def _time_limit(env: Env) -> int:
    """`env.spec` has it only if the environment was registered."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, TimeLimit):
            return env._max_episode_steps
        env = env.env
    return (env.spec and env.spec.max_episode_steps) or 0


def describe(
    name: str, kwargs: Mapping[str, Any], recorded: Mapping[str, int], pictures: bool = False
) -> Task:
    """Read the simulator's spaces, in the data's key order. No time limit gives a horizon of 0."""
    with make_env(name, kwargs) as env:
        seen, actions, horizon = env.observation_space, env.action_space, _time_limit(env)
    bounds = dict(_leaves(seen))
    parts = {key: x.shape[1] for key, x in bounds.items()}
    image_shape: tuple[int, ...] = ()
    if not parts and pictures and seen.shape:
        parts, image_shape = {"": int(np.prod(seen.shape))}, (*seen.shape, 1)[:3]
        if len(seen.shape) > 3 or image_shape[2] > _MAX_CHANNELS:
            raise UnderstudyError(
                f"task: {name} shows pictures of shape {seen.shape}; (height, width, channels) "
                f"with at most {_MAX_CHANNELS} channels is needed"
            )
    if not parts:
        raise UnderstudyError(f"task: {name} observes {seen}; vectors are needed")
    if recorded and set(recorded) <= set(parts):
        parts = {key: parts[key] for key in recorded}
    if isinstance(actions, spaces.Discrete):
        low, high, first = [0.0] * int(actions.n), [1.0] * int(actions.n), int(actions.start)
    elif isinstance(actions, spaces.Box):
        low, high, first = actions.low.ravel().tolist(), actions.high.ravel().tolist(), None
    else:
        raise UnderstudyError(f"task: {name} acts in {actions}; Box or Discrete is needed")
    return Task(
        name,
        name,
        sum(parts.values()),
        tuple(map(float, low)),
        tuple(map(float, high)),
        horizon,
        kwargs=kwargs,
        first_action=first,
        observation_parts={} if "" in parts else parts,
        image_shape=image_shape,
        observation_bounds=()
        if image_shape
        else tuple(map(tuple, np.hstack([bounds[key] for key in parts]).tolist())),
    )


def flat_spaces(task: Task) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    """Return the spaces of observations and actions, as data sets hold them."""
    seen = spaces.Box(-np.inf, np.inf, (task.observation_size,))
    if task.first_action is not None:
        return seen, spaces.Discrete(task.action_size, start=task.first_action)
    return seen, spaces.Box(*np.array([task.action_low, task.action_high], np.float32))


def plain_spec(task: Task) -> EnvSpec | None:
    """Return the task's spec, if Gymnasium alone can make it with flat observations."""
    if task.env_id not in gymnasium.registry or task.observation_parts:
        return None
    with make_env(task.env_id, task.kwargs, task.horizon) as env:
        spec: EnvSpec | None = env.spec
    return spec


class _Rows(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, task: Task):
        super().__init__(env)
        self._task = task

    def _row(self, observation: Any) -> NDArray[np.float32]:
        parts, centring = self._task.observation_parts, self._task.centring
        if not centring:
            return flatten_observation(observation, parts)
        return centring.centred(
            torch.from_numpy(flatten_observation(observation, parts, float))
        ).numpy()

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return self._row(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        space, first = self.env.action_space, self._task.first_action
        command = action.reshape(space.shape) if first is None else first + int(action.argmax())
        observation, *rest = self.env.step(command)
        return self._row(observation), *rest  # type: ignore[return-value]


def make_flat_env(task: Task, **more_kwargs: Any) -> Env:
    """Observations and actions are single rows, centred as the task's. It stops at the horizon."""
    env = make_env(task.env_id, {**task.kwargs, **more_kwargs}, task.horizon)
    both = (env.observation_space, env.action_space)
    is_flat = all(isinstance(x, spaces.Box) and len(x.shape) == 1 for x in both)
    return env if is_flat and not task.centring else _Rows(env, task)
