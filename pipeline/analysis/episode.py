"""One episode in the model at a time, in the user's units."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..core.errors import UnderstudyError
from ..core.types import Transitions
from ..offline.objectives.objective import FAILURE_COST
from .free_runs import pieces_from
from .plant import Plant
from .tables import encoded


class Episode:
    """It starts as a logged episode did, and follows that one's inputs for as long as they last."""

    def __init__(self, plant: Plant, draws: np.random.Generator):
        logs, self._plant = plant.problem.logs, plant
        row = torch.tensor([draws.choice(logs.early_rows(1).numpy())])
        self._recorded = pieces_from(plant, logs, row, plant.task.horizon).observations
        self._now, self._steps = self._recorded[0], 0
        self._state = self._now.new_zeros(1, plant.step.memory)

    def observe(self) -> NDArray[np.float64]:
        return self._plant.restored(self._now)[0].numpy()

    @torch.no_grad()
    def advance(self, action: Any) -> tuple[float, bool, bool]:
        """Take a step, and return the reward and whether the episode terminated or is truncated."""
        task, step, aims = self._plant.task, self._plant.step, self._plant.problem.aims
        actions = encoded(task, np.reshape(action, (1, -1)))
        if actions.shape[1] != task.action_size or not actions.isfinite().all():
            raise UnderstudyError(f"{action!r} is not in the environment's action space")
        actions, self._steps = actions.clamp(*task.action_bounds()), self._steps + 1
        later, self._state = step(self._now, actions, self._state)
        given = self._recorded[min(self._steps, len(self._recorded) - 1)]
        before, self._now = self._now, later.where(step.is_predicted > 0, given)
        failed = task.terminated(self._now.float())
        states = [step.window.first(x).float() for x in (before, self._now)]
        taken = Transitions(states[0], actions.float(), states[1], failed, failed & False)
        # A failure is charged for the steps that it misses, or ending early would pay.
        cost = aims.cost(taken) + FAILURE_COST * failed * (task.horizon - self._steps)
        is_over = bool(failed | aims.reached(taken))
        return -float(cost), is_over, self._steps >= task.horizon and not is_over
