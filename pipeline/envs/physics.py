"""MuJoCo itself as a planner's `World`: batches of rollouts from saved states, on threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import mujoco
import numpy as np
import torch
from mujoco.rollout import Rollout
from torch import Tensor

from ..core.task import Task
from ..core.worlds import Futures

_FULL = mujoco.mjtState.mjSTATE_FULLPHYSICS


class Moment(NamedTuple):
    positions: Tensor  # (..., nq)
    speeds: Tensor  # (..., nv)
    goal: Tensor  # (...), the goal that applies at present


@dataclass(frozen=True)
class Scene:
    """A body that runs without resets. Its functions take any leading dimensions."""

    model: mujoco.MjModel  # Its actuators' control ranges are the action bounds.
    frame_skip: int
    observe: Callable[[Moment], Tensor]  # It gives what networks see, in numbers of about 1.
    reward: Callable[[Moment, Tensor, Moment], Tensor]  # It takes before, the action, and after.
    # If the world changes, this gives the model for each goal, with the same sizes as `model`.
    model_at: Callable[[float], mujoco.MjModel] | None = None


class Physics:
    """A state is MuJoCo's full one, in float64, and then the goal, which no rollout changes."""

    def __init__(self, scene: Scene, threads: int = 1):
        self._scene, self._data = scene, [mujoco.MjData(scene.model) for _ in range(threads)]
        self._pool = Rollout(nthread=threads if threads > 1 else 0)
        self.steps = 0  # It counts the simulated steps.
        low, high = map(tuple, scene.model.actuator_ctrlrange.T.tolist())
        self.task = Task("life", "", len(self.observe(self.first_state(0.0))), low, high, 10**9)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def saved_state(self, data: mujoco.MjData, goal: float) -> Tensor:
        state = np.full(mujoco.mj_stateSize(self._scene.model, _FULL) + 1, goal, float)
        mujoco.mj_getState(self._scene.model, data, state[:-1], _FULL)
        return torch.from_numpy(state)

    def first_state(self, goal: float) -> Tensor:
        return self.saved_state(mujoco.MjData(self._scene.model), goal)

    def moment(self, states: Tensor) -> Moment:
        positions, speeds = self._scene.model.nq, self._scene.model.nv
        after_time = states[..., 1 : 1 + positions + speeds]
        return Moment(after_time[..., :positions], after_time[..., positions:], states[..., -1])

    def observe(self, states: Tensor) -> Tensor:
        return self._scene.observe(self.moment(states)).float()

    def futures(self, states: Tensor, actions: Tensor, reached: Tensor) -> Futures:
        """Add the rewards to the (N, H, S - 1) MuJoCo states that the actions reached."""
        path = states[:, None].repeat(1, actions.shape[1] + 1, 1)
        path[:, 1:, :-1] = reached
        rewards = self._scene.reward(self.moment(path[:, :-1]), actions, self.moment(path[:, 1:]))
        self.steps += rewards.numel()
        return Futures(
            path, actions, rewards.float(), torch.ones_like(path[..., 0], dtype=torch.bool)
        )

    def unroll(self, states: Tensor, actions: Tensor) -> Futures:
        """Where the goal changes the model, all states have the first one's goal."""
        scene, skip = self._scene, self._scene.frame_skip
        model = scene.model_at(float(states[0, -1])) if scene.model_at else scene.model
        controls = actions.double().repeat_interleave(skip, 1).numpy()
        reached, _ = self._pool.rollout(model, self._data, states[:, :-1].numpy(), controls)
        return self.futures(states, actions, torch.from_numpy(reached[:, skip - 1 :: skip]))
