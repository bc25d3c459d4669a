"""Pictures of a simulator, as a policy drives it or as recorded observations pose it."""

import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import mujoco
import numpy as np
import torch
from gymnasium.envs.mujoco.mujoco_env import MujocoEnv
from numpy.typing import NDArray

from ..core.errors import UnderstudyError
from ..core.protocols import Policy
from ..core.task import Task
from .episode_history import RecordedSegment
from .registry import Env
from .simulator import replay
from .spaces import make_flat_env

Array = NDArray[Any]
Film = Iterator[tuple[Array, float | None]]  # Each picture comes with the return so far, if known.
_MAX_FRAMES_PER_SECOND = 25


def _mujoco_poser(env: MujocoEnv, start: Array) -> Callable[[Array], None] | None:
    """Gaits observe their positions but for the first one or two, and then their velocities."""
    positions, speeds = env.model.nq, env.model.nv
    for hidden in range(3):
        shown = positions - hidden
        if len(start) >= shown + speeds and np.allclose(start[:shown], env.data.qpos[hidden:]):
            break
    else:
        return None

    def pose(observation: Array) -> None:
        velocity = observation[shown : shown + speeds]
        place = env.data.qpos[:hidden] + env.dt * velocity[:hidden]
        env.set_state(np.concatenate([place, observation[:shown]]), velocity)

    return pose


def _poser(env: Any, start: Array) -> Callable[[Array], None] | None:
    if isinstance(env, MujocoEnv):
        return _mujoco_poser(env, start)
    state = np.ravel(getattr(env, "state", ()))
    if state.shape == start.shape and np.allclose(state, start):
        return lambda observation: setattr(env, "state", observation)
    if type(env).__name__ == "PendulumEnv":
        return lambda x: setattr(env, "state", np.array([math.atan2(x[1], x[0]), x[2]]))
    return None


def _aim(env: MujocoEnv, size: int) -> None:
    """Follow the body, if the model has such a camera. Gymnasium's default one stands still."""
    renderer = env.mujoco_renderer
    renderer.camera_id = mujoco.mj_name2id(env.model, mujoco.mjtObj.mjOBJ_CAMERA, "track")
    renderer.width = renderer.height = size
    env.model.vis.global_.offwidth = env.model.vis.global_.offheight = size


def _mujoco_model(env: Env) -> Any:
    """Return the model of a Gymnasium or dm_control simulator, and None for any other."""
    inner: Any = env.unwrapped
    if isinstance(inner, MujocoEnv):
        return inner.model
    return inner.physics.model.ptr if _is_dm_control(env) else None


def _is_dm_control(env: Env) -> bool:
    return type(env.unwrapped).__name__ == "DmControlCompatibilityV0"


def _focus(env: Env) -> None:
    """Each MuJoCo simulator has an OpenGL context of its own."""
    if isinstance(env.unwrapped, MujocoEnv) and (viewer := env.unwrapped.mujoco_renderer.viewer):
        viewer.make_context_current()


def _picture(env: Env) -> Array:
    _focus(env)
    try:
        return np.array(env.render())
    except gymnasium.error.DependencyNotInstalled as error:
        raise UnderstudyError(str(error)) from None


class Camera:
    """Every film but a segment's starts from the same state, and stops when its episode ends."""

    def __init__(self, task: Task, size: int, steps: int, seed: int, opengl_fault: str | None):
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        self._task, self._steps, self._seed = task, min(steps, task.horizon), seed
        with make_flat_env(task) as env:
            if opengl_fault and _mujoco_model(env) is not None:
                raise UnderstudyError(opengl_fault)
            if "rgb_array" not in env.metadata.get("render_modes", ()):
                raise UnderstudyError(f"{task.env_id} cannot draw: it has no rgb_array render mode")
            self.can_replay = bool(_poser(env.unwrapped, self._true(env.reset(seed=seed)[0])))
            rate = env.metadata.get("render_fps") or _MAX_FRAMES_PER_SECOND
        self._size = size
        self._envs: list[Env] = []
        self._every = math.ceil(rate / _MAX_FRAMES_PER_SECOND)
        self.frames = math.ceil(self._steps / self._every)
        self.frames_per_second = rate / self._every

    def _true(self, observation: Array) -> Array:
        return self._task.centring.restored(torch.tensor(observation)).numpy()

    def close(self) -> None:
        """Call this once all films are over, since closing one simulator blanks the others."""
        while self._envs:
            _focus(env := self._envs.pop())
            env.close()

    def _start(self, seed: int | None = None) -> tuple[Env, Array]:
        self._envs.append(env := make_flat_env(self._task, render_mode="rgb_array"))
        if isinstance(env.unwrapped, MujocoEnv):
            _aim(env.unwrapped, self._size)
        elif _is_dm_control(env):  # Its first camera follows the body.
            side = min(self._size, _mujoco_model(env).vis.global_.offheight)
            env.set_wrapper_attr("render_kwargs", {"camera_id": 0, "height": side, "width": side})
        return env, env.reset(seed=self._seed if seed is None else seed)[0]

    def film(self, policy: Policy) -> Film:
        window = getattr(policy, "window", self._task.state_layout)
        (env, observation), total = self._start(), 0.0
        memory = None
        states = window.first(torch.tensor(observation[None], dtype=torch.float32))
        for step in range(self._steps):
            if step % self._every == 0:
                yield _picture(env), total
            actions, memory = policy.act(states, None, memory)
            actions = window.limited(states, actions)
            observation, reward, terminated, truncated, _ = env.step(actions[0].numpy())
            later = torch.tensor(observation[None], dtype=torch.float32)
            states, total = window.after(states, actions, later), total + float(reward)
            if terminated or truncated:
                return

    def replay(self, observations: Array, rewards: Array | None = None) -> Film:
        env, start = self._start()
        pose = _poser(env.unwrapped, self._true(start))
        assert pose
        for step, observation in enumerate(observations[: self._steps]):
            pose(observation)
            if step % self._every == 0:
                yield _picture(env), None if rewards is None else rewards[:step].sum()

    def film_segment(self, segment: RecordedSegment) -> Film:
        env, _ = self._start(segment.seed)
        if (model := _mujoco_model(env)) is not None:
            # A person is waiting, and without a GPU these take most of the time.
            model.light_castshadow[:], model.mat_reflectance[:] = 0, 0
            model.vis.quality.offsamples = 0
        replay(env, segment.origin, segment.lead_in.numpy())
        for step, action in enumerate(segment.actions.numpy()):
            if step % self._every == 0:
                yield _picture(env), None
            env.step(action.copy())
