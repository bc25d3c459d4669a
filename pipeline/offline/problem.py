"""Everything that is known before a model is learned."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ..core.task import Task
from ..core.types import Demonstrations, Transitions, thinned
from ..dynamics.coverage import with_logged_actions
from .config import Goal, ObjectiveConfig
from .objectives.aims import Aims, CostFunction
from .objectives.objective import Objective

_ROWS, _SHORTEST_RUN = 50_000, 10


@dataclass(frozen=True)
class Problem:
    task: Task
    logs: Transitions
    holdout: Transitions  # Logs that only check the model.
    expert: Demonstrations  # It has no rows if there is only a goal.
    goal: Goal = field(default_factory=Goal)  # Completed, so that every aim has its tolerance.
    function: CostFunction | None = None  # The one that the goal names.
    weights: ObjectiveConfig = field(default_factory=ObjectiveConfig)
    closed_loop_steps: int | None = None  # Any logs after so many steps are open-loop tests.

    @cached_property
    def controlled(self) -> Transitions:
        """The logs that show how well the logged controller does."""
        return self.logs[: self.closed_loop_steps or None]

    @cached_property
    def runs(self) -> Transitions | None:
        """The expert's steps. If it has no actions, those of the logs stand in."""
        return with_logged_actions(self.expert, self.logs).as_transitions() if self.expert else None

    @property
    def whole_runs(self) -> Transitions | None:
        """The expert's steps, unless they are isolated ones or short snippets."""
        runs = self.runs
        return runs if runs and len(runs) >= _SHORTEST_RUN * int(runs.ended.sum()) else None

    @property
    def runs_with_actions(self) -> Transitions | None:
        return self.runs if self.expert.has_actions else None

    @cached_property
    def recorded(self) -> Transitions:
        """The steps at which rollouts may begin."""
        return Transitions.concatenate([self.logs, self.runs]) if self.runs else self.logs

    @cached_property
    def ranges(self) -> Tensor:
        """Observations that span the logs and the expert's states."""
        states = [thinned(x, _ROWS).observations for x in (self.logs, self.expert) if x]
        return self.task.state_layout.observations(torch.cat(states))

    @cached_property
    def aims(self) -> Aims:
        return Aims(self.goal, self.task, self.logs, self.function)

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.aims, self.task, self.logs, self.runs, self.weights)
