"""The user's own controller, which is a Python function, as the model's parts call it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.observations import rows_by_name
from .plant import Plant
from .tables import encoded

Memory = dict[Any, Any]
_CONTRACT = (
    "It gets a dict of the observations, and a dict for its memory if it takes two arguments. "
    "It returns the commands as a number, a list or a dict"
)


class UsersController:
    """It calls the function once for each episode of a batch, in the user's names and units."""

    def __init__(self, function: Callable[..., Any], plant: Plant):
        if not callable(function):
            raise UnderstudyError(f"a controller must be a function or a policy. {_CONTRACT}")
        self._function, self._plant, task = function, plant, plant.task
        names = [plant.columns.short(x) for x in range(len(plant.columns.names))]
        self._observations = names[: task.observation_size]
        self._commands = dict.fromkeys(names[task.observation_size :], 1)
        given = inspect.signature(function).parameters.values()
        self._has_memory = sum(x.default is x.empty and x.kind != x.VAR_KEYWORD for x in given) > 1
        self._memories: list[Memory] = []
        # Many episodes take turns, so a state outside `memory` would be shared among them.
        some = plant.problem.ranges[:: len(plant.problem.ranges) // 8 + 1]
        if not torch.equal(*(self.commands(some, [{} for _ in some]) for _ in range(2))):
            raise UnderstudyError(
                "the controller answered the same observation in two ways. Keep its state in the "
                "dict that it gets as a second argument, and leave out any random dither"
            )

    def _command(self, values: list[float], memory: Memory) -> Any:
        observation = dict(zip(self._observations, values, strict=True))
        try:
            found = self._function(observation, *[memory] * self._has_memory)
            if isinstance(found, Mapping):
                return rows_by_name(found, self._commands)
            return np.ravel(found).astype(float)
        except Exception as error:  # It is the user's code, which may raise anything.
            raise UnderstudyError(
                f"the controller raised {error!r} on {observation}. {_CONTRACT}"
            ) from error

    def commands(self, observations: Tensor, memories: list[Memory]) -> Tensor:
        """Answer (N, O) centred observations with commands that are clipped to their limits."""
        task, rows = self._plant.task, self._plant.restored(observations).tolist()
        found = list(map(self._command, rows, memories))
        width = 1 if task.is_discrete else len(self._commands)
        is_right_size = all(len(x) == width for x in found)
        if not is_right_size or not (commands := encoded(task, found)).isfinite().all():
            what = "one of the choices" if task.is_discrete else f"{width} finite numbers"
            raise UnderstudyError(f"the controller must return {what}. {_CONTRACT}")
        return commands.clamp(*(x.double() for x in task.action_bounds())).to(observations)

    def respond(self, states: Tensor, has_begun: Tensor) -> tuple[Tensor, Tensor]:
        """Act in `Simulator.rollout`. The memory of width 1 says if the episode has begun."""
        if not has_begun.any():
            self._memories = [{} for _ in states]
        observations = self._plant.task.state_layout.observations(states)
        return self.commands(observations, self._memories), torch.ones_like(has_begun)
