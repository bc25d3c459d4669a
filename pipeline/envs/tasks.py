"""The preset tasks. Their spaces and rules are written out, so learning needs no simulator."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.config import as_list
from ..core.errors import UnderstudyError
from ..core.task import HealthyRange, Task
from ..core.types import Transitions
from .config import PRESET_IDS, PRESET_KWARGS, SystemConfig, preset_named

USUAL_HORIZON = 1000
_HEIGHT, _PITCH, _ALL_BUT_HEIGHT = slice(0, 1), slice(1, 2), slice(1, None)


def _gait_reward(steps: Transitions, speed_column: int, alive: float, effort: float) -> Tensor:
    speed = (steps.observations[..., speed_column] + steps.next_observations[..., speed_column]) / 2
    return speed + alive * ~steps.terminated - effort * steps.actions.square().sum(-1)


def _pendulum_reward(steps: Transitions) -> Tensor:
    cosine, sine, speed = steps.observations.unbind(-1)
    return -(torch.atan2(sine, cosine) ** 2 + 0.1 * speed**2 + 1e-3 * steps.actions[..., 0] ** 2)


_PRESETS = (
    Task(
        name="hopper",
        env_id=PRESET_IDS["hopper"],
        observation_size=11,
        action_low=(-1.0,) * 3,
        action_high=(1.0,) * 3,
        horizon=1000,
        healthy=(
            HealthyRange(_HEIGHT, low=0.7),
            HealthyRange(_PITCH, -0.2, 0.2),
            HealthyRange(_ALL_BUT_HEIGHT, -100, 100),
        ),
        estimate_reward=partial(_gait_reward, speed_column=5, alive=1.0, effort=1e-3),
    ),
    Task(
        name="walker2d",
        env_id=PRESET_IDS["walker2d"],
        observation_size=17,
        action_low=(-1.0,) * 6,
        action_high=(1.0,) * 6,
        horizon=1000,
        healthy=(HealthyRange(_HEIGHT, 0.8, 2.0), HealthyRange(_PITCH, -1.0, 1.0)),
        estimate_reward=partial(_gait_reward, speed_column=8, alive=1.0, effort=1e-3),
    ),
    Task(
        name="halfcheetah",
        env_id=PRESET_IDS["halfcheetah"],
        observation_size=17,
        action_low=(-1.0,) * 6,
        action_high=(1.0,) * 6,
        horizon=1000,
        estimate_reward=partial(_gait_reward, speed_column=8, alive=0.0, effort=0.1),
    ),
    Task(
        name="ant",
        env_id=PRESET_IDS["ant"],
        kwargs=PRESET_KWARGS["ant"],
        observation_size=27,
        action_low=(-1.0,) * 8,
        action_high=(1.0,) * 8,
        horizon=1000,
        healthy=(HealthyRange(_HEIGHT, 0.2, 1.0),),
        estimate_reward=partial(_gait_reward, speed_column=13, alive=1.0, effort=0.5),
    ),
    Task(
        name="humanoid",
        env_id=PRESET_IDS["humanoid"],
        kwargs=PRESET_KWARGS["humanoid"],
        observation_size=45,
        action_low=(-0.4,) * 17,
        action_high=(0.4,) * 17,
        horizon=1000,
        healthy=(HealthyRange(_HEIGHT, 1.0, 2.0),),
        # Its reward follows the centre of mass, which is not observed, so it has no estimate.
    ),
    Task(
        name="pendulum",
        env_id=PRESET_IDS["pendulum"],
        observation_size=3,
        action_low=(-2.0,),
        action_high=(2.0,),
        horizon=200,
        observation_bounds=((-1.0, -1.0, -8.0), (1.0, 1.0, 8.0)),
        estimate_reward=_pendulum_reward,
    ),
)
TASKS = {task.name: task for task in _PRESETS}


def is_preset(task: Task) -> bool:
    """Kwargs may change a preset's spaces, reward and rule."""
    return task.name in TASKS and task.kwargs == TASKS[task.name].kwargs


def named_task(
    name: str | None, system: SystemConfig, recorded: Mapping[str, int], pictures: bool = False
) -> Task | None:
    """Return what a preset or the simulator says of the task, or None if only the data can tell."""
    if (preset := preset_named(name)) and not system.kwargs:
        task = TASKS[preset]
        return replace(task, horizon=system.horizon or task.horizon, has_simulator=system.simulator)
    if not name or not system.simulator:
        return None
    from .spaces import describe  # Learning on a preset needs no Gymnasium.

    kwargs = {**PRESET_KWARGS.get(name, {}), **system.kwargs}
    task = describe(PRESET_IDS.get(name, name), kwargs, recorded, pictures)
    return replace(task, horizon=system.horizon or task.horizon)


def action_bound(given: Any, known: tuple[float, ...], recorded: Any, name: str) -> Any:
    """Return the `given` bound, else the task's own where it is finite, else the `recorded` one."""
    if given is None:
        return np.where(np.isfinite(known), known, recorded)
    if len(as_list(given)) not in (1, len(known)):
        raise UnderstudyError(
            f"system.{name} has {len(given)} values, but actions have {len(known)} columns"
        )
    return np.broadcast_to(given, len(known))


def simulated_task(name: str | None, system: SystemConfig) -> Task:
    """Make the task for online learning, which has no data to fill the gaps from."""
    task = named_task(name, system, {}, pictures=True)
    if task is None or not task.has_simulator:
        raise UnderstudyError("task, system.simulator: online learning needs a simulator")
    if system.action_rate is not None:
        raise UnderstudyError("system.action_rate: only MILO, SEABO, MOPO and OPRL keep this limit")
    if system.safe_action is not None:
        raise UnderstudyError("system.safe_action: only MILO, SEABO, MOPO and OPRL store one")
    task = replace(task, horizon=task.horizon or USUAL_HORIZON)
    if task.is_discrete:
        return task
    low = action_bound(system.action_low, task.action_low, np.nan, "action_low")
    high = action_bound(system.action_high, task.action_high, np.nan, "action_high")
    if not (low < high).all():
        raise UnderstudyError(
            f"system.action_low, system.action_high: {name} needs finite bounds with room "
            f"between them, but has {low} and {high}"
        )
    return replace(task, action_low=tuple(low.tolist()), action_high=tuple(high.tolist()))
