"""Clone the expert by ridge regression. Many real experts are PID or LQR controllers."""

import torch
from torch import Tensor

from ..core.task import Task
from ..core.types import Demonstrations
from ..maths.linear import ridge
from ..nets.policy import GaussianPolicy

LINEAR_EXPERT = 0.1  # at most this share of the actions' variance is unexplained
_PENALTIES = (1e-9, 1e-7, 1e-5, 1e-3, 1e-1)
_ROWS_PER_WEIGHT = 3


def fit_linear(task: Task, expert: Demonstrations) -> tuple[GaussianPolicy, float] | None:
    """Fit a linear policy. Also return its worst action's unexplained variance on unseen pairs.

    That variance is a share. The result is None if actions are missing, discrete or too few.
    """
    if task.is_discrete or not expert.has_actions:
        return None
    expert = expert.map(Tensor.cpu)
    policy = GaussianPolicy.for_task(task, [], torch.Generator(), raw_inputs=True)
    states, worst = expert.observations, 0.0
    for column, units in enumerate(policy.to_units(expert.actions).T):
        # An action at its bound only says "at least this much".
        free = units.abs() < 1 - 1e-5
        if free.sum() < _ROWS_PER_WEIGHT * (states.shape[1] + 1):
            return None
        fits = (ridge(states[free], units[free, None], penalty) for penalty in _PENALTIES)
        weights, bias, unseen = min(fits, key=lambda fit: float(fit[2].square().mean()))
        at_bounds = (states[~free].double() @ weights + bias)[:, 0].clamp(-1, 1) - units[~free]
        error = torch.cat([unseen[:, 0], at_bounds]).square().mean()
        worst = max(worst, float(error / units.var().clamp(min=1e-12)))
        policy.net.weights[0].data[:, column] = weights[:, 0]
        policy.net.biases[0].data[column] = bias[0]
    policy.match_spread(policy.outputs(states), expert.actions)
    return policy, worst
