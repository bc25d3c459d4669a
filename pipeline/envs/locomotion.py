"""Gymnasium's gaits, with observations and rewards worked out for all copies at once.

Its own `step` spends up to half of its time on those. The tests check that the two agree exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core.task import HealthyRange, Task
from .registry import Env
from .tasks import TASKS

Rows = NDArray[Any]
_TORSO = 1


@dataclass(frozen=True)
class _Gait:
    alive_bonus: float
    control_cost: float
    max_speed: float = np.inf  # Observed speeds are clipped to this.
    contact_cost: float = 0.0
    hidden_positions: int = 1


_GAITS = {
    "hopper": _Gait(1.0, 1e-3, max_speed=10),
    "walker2d": _Gait(1.0, 1e-3, max_speed=10),
    "halfcheetah": _Gait(0.0, 0.1),
    "ant": _Gait(1.0, 0.5, contact_cost=5e-4, hidden_positions=2),
}


def gait_name(task: Task) -> str | None:
    """Name the preset gait that is simulated exactly as this task is, if there is one."""
    for name in _GAITS if task.horizon and not task.centring else ():
        if (task.env_id, dict(task.kwargs)) == (TASKS[name].env_id, dict(TASKS[name].kwargs)):
            return name
    return None


class Locomotion:
    def __init__(self, gait: _Gait, healthy: Sequence[HealthyRange], envs: Sequence[Env]):
        import mujoco  # MuJoCo picks its OpenGL when it is imported, so that has to wait.

        self._mujoco, self._gait, self._healthy = mujoco, gait, healthy
        inner: list[Any] = [env.unwrapped for env in envs]
        # One model for all keeps the CPU's cache free.
        self._model, self._frames, self._period = inner[0].model, inner[0].frame_skip, inner[0].dt
        # These views are kept, since MuJoCo is slow to give them.
        self._copies = [
            (x, x.ctrl, x.qpos, x.qvel, x.cfrc_ext, x.xpos[_TORSO] if gait.contact_cost else x.qpos)
            for x in (env.data for env in inner)
        ]
        count, model = len(envs), self._model
        self._states, self._moves = np.empty((count, model.nq + model.nv)), np.empty(count)
        self._forces = np.empty((count, model.nbody, 6))

    @classmethod
    def of(cls, task: Task, envs: Sequence[Env]) -> Self | None:
        name = gait_name(task)
        return cls(_GAITS[name], TASKS[name].healthy, envs) if name else None

    def advance(self, copies: range, actions: Rows) -> None:
        mujoco, model, size = self._mujoco, self._model, self._model.nq
        for i in copies:
            data, controls, positions, speeds, forces, place = self._copies[i]
            controls[:], before = actions[i], place[0]
            mujoco.mj_step(model, data, self._frames)
            self._states[i, :size], self._states[i, size:] = positions, speeds
            self._moves[i] = place[0] - before
            if self._gait.contact_cost:
                mujoco.mj_rnePostConstraint(model, data)
                self._forces[i] = forces

    def outcomes(self, actions: Rows) -> tuple[Rows, Rows, Rows]:
        """Return observations, rewards and terminations, once every copy has advanced."""
        gait, states = self._gait, self._states[:, self._gait.hidden_positions :]
        alive = np.ones(len(states), bool)
        for rule in self._healthy:
            values = states[:, rule.columns]
            alive &= ((values > rule.low) & (values < rule.high)).all(1)
        costs = gait.control_cost * np.square(actions).sum(1)
        if gait.contact_cost:
            costs = costs + gait.contact_cost * np.square(self._forces.clip(-1, 1)).sum((1, 2))
        rewards = self._moves / self._period + gait.alive_bonus * alive - costs
        observations = states.astype(np.float32)
        if gait.max_speed < np.inf:
            speeds = observations[:, -self._model.nv :]
            speeds.clip(-gait.max_speed, gait.max_speed, out=speeds)
        return observations, rewards.astype(np.float32), ~alive
