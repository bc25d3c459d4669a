"""A dynamics model as a planner's `World`. Its states are observations."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..core.task import Task
from ..core.worlds import Futures
from .config import BranchConfig
from .probabilistic import ProbabilisticEnsemble, uncertainty

# Observations and actions -> next observations and rewards.
Advance = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def with_learned_reward(model: ProbabilisticEnsemble, config: BranchConfig) -> Advance:
    """Step with the members' mean, and pay their mean reward less MOPO's penalty."""

    def advance(observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        means, stds = model.outcomes(observations, actions)
        mean, penalty = means.mean(0), config.penalty * uncertainty(means, stds, config.uncertainty)
        successors = model.window.observations(observations) + mean[:, :-1]
        return model.window.after(observations, actions, successors), mean[:, -1] - penalty

    return advance


class ModelWorld:
    def __init__(self, advance: Advance, task: Task):
        self._advance, self._task = advance, task

    @torch.no_grad()
    def unroll(self, states: Tensor, actions: Tensor) -> Futures:
        visited, rewards = [states], []
        for action in actions.unbind(1):
            successors, reward = self._advance(
                visited[-1], self._task.state_layout.limited(visited[-1], action)
            )
            visited.append(successors)
            rewards.append(reward)
        path = torch.stack(visited, 1)
        ends = self._task.terminated(
            self._task.state_layout.observations(path)
        ) | ~path.isfinite().all(-1)
        ends[:, 0] = False
        alive = ends.cumsum(1) == 0
        return Futures(path, actions, torch.stack(rewards, 1).where(alive[:, :-1], 0), alive)
