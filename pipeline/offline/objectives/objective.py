"""The one cost that trains a policy, selects it and judges it."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Metrics, Step, Transitions, thinned
from ...nets.familiarity import Familiarity
from ..config import ObjectiveConfig
from ..simulator import Rollout
from .aims import Aims
from .likeness import Likeness

Imagined = Rollout | Step  # (T, B) steps, with the uncertainty of each
FAILURE_COST = 4.0  # for each step that a failed episode misses
_ROWS = 20_000
_TOLERATED_UNCERTAINTY, _MOST_PENALISED = 0.5, 10.0
_RARE, _LEAST_MARGIN, _MARGIN_COST = 0.01, 0.25, 10.0  # The margin is in standard deviations.
_KNEE = 5.0  # Beyond this a cost grows logarithmically, so that a lost episode cannot decide.


class Objective(Stateful):
    """Aims, likeness to the expert, calm commands, a margin from failure, and pessimism."""

    def __init__(
        self,
        aims: Aims,
        task: Task,
        logs: Transitions,
        expert: Transitions | None,
        config: ObjectiveConfig,
    ):
        self.aims, self._task, self._config = aims, task, config
        logs, goal = thinned(logs, _ROWS), aims.goal
        observations = task.state_layout.observations(logs.observations)
        self._limits = torch.stack(task.healthy_box(observations.device))
        # The margin reaches from each limit to where the logs are at home.
        edges = observations.quantile(observations.new_tensor([_RARE, 1 - _RARE]), 0)
        gaps = (edges - self._limits) * observations.new_tensor([[1], [-1]])
        least = (_LEAST_MARGIN * observations.std(0)).clamp(min=1e-12)
        self._margins = gaps.nan_to_num(posinf=1).maximum(least)
        assert isinstance(task.familiarity, Familiarity)
        self._familiarity = copy.deepcopy(task.familiarity).to(observations.device)
        self._action_scale = logs.actions.std(0).reciprocal().nan_to_num(posinf=0)
        self._terms: dict[str, tuple[float, Callable[[Imagined], Tensor]]] = {
            "aims": (1.0, aims.cost),
            "effort": (goal.effort, lambda x: self._size(x.actions)),
            "movement": (
                goal.smoothness,
                lambda x: self._size(x.actions.diff(dim=0, prepend=x.actions[:1])),
            ),
            "margin": (_MARGIN_COST * bool(task.healthy), self._margin),
            "disagreement": (config.disagreement, self._disagreement),
            "novelty": (config.novelty, self._novelty),
        }
        if expert:
            self._terms["likeness"] = config.likeness, Likeness(aims, task, logs, expert)

    def _size(self, commands: Tensor) -> Tensor:
        return (commands * self._action_scale).square().mean(-1)

    def _margin(self, steps: Imagined) -> Tensor:
        """A failure has no gradient, so coming near one has a cost."""
        observations = self._task.state_layout.observations(steps.next_observations)
        room = torch.stack([observations - self._limits[0], self._limits[1] - observations], -2)
        return (1 - room / self._margins).clamp(0, 2).square().sum((-2, -1))

    def _disagreement(self, steps: Imagined) -> Tensor:
        return (steps.uncertainty - _TOLERATED_UNCERTAINTY).clamp(0, _MOST_PENALISED)

    def _novelty(self, steps: Imagined) -> Tensor:
        """Members may extrapolate alike, and then only the distance from the data shows it."""
        present = steps.next_observations[..., : self._task.state_layout.present_size]
        distances = self._familiarity.distances(present)
        return (distances - 1).clamp(0, _MOST_PENALISED)

    def costs(self, steps: Imagined) -> tuple[Tensor, Metrics]:
        """Return each step's cost, and the mean of each term as metrics."""
        terms = {
            name: weight * term(steps) for name, (weight, term) in self._terms.items() if weight
        }
        counts = steps.alive if isinstance(steps, Rollout) else slice(None)
        metrics = {name: float(x.detach()[counts].mean()) for name, x in terms.items()}
        costs = _KNEE * torch.log1p(torch.stack([*terms.values()]).sum(0) / _KNEE)
        return costs, {"cost": sum(metrics.values()), **metrics}

    def relabel(self, rollout: Step) -> tuple[Tensor, Metrics]:
        """Turn costs into rewards for policy gradients. A failure forfeits the later rewards."""
        costs, metrics = self.costs(rollout)
        return 1 - costs / FAILURE_COST, metrics
