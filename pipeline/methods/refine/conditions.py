"""Derive from a run's data how long a trial lasts, where it starts, and when to abort it."""

import math
from functools import cached_property

import torch
from torch import Tensor

from ...core.types import Transitions, thinned
from ...offline.measures import LONGEST
from ...offline.objectives.aims import Columns, stepwise_columns
from ...offline.problem import Problem
from ...offline.scoring import some_episodes
from .recordings import CUT_SHORT

_SHORTEST, _SITUATIONS, _FEW_EPISODES, _ROWS = 100, 32, 5, 50_000
_MARGIN, _RARE = 0.1, 0.01  # of a column's recorded range, and of the logged steps
_REACTION = 10  # steps from crossing a limit to the recording's end


class Conditions:
    def __init__(self, problem: Problem):
        self._problem, self._task, self.columns = problem, problem.task, Columns(problem.task)
        self._window = problem.task.state_layout

    def values(self, states: Tensor) -> Tensor:
        """Return the states' observations in the user's units."""
        return self._task.centring.restored(self._window.observations(states)).double().cpu()

    def _usual_length(self, steps: Transitions) -> int:
        lengths = steps.steps_into_episode()[steps.ended] + 1
        return int(lengths.median()) + self._window.steps  # The first state has a past.

    @cached_property
    def steps(self) -> int:
        """A trial lasts as long as the expert's runs usually do, or else as the logs' do.

        Where episodes end by success or by falling, the time limit is used instead.
        """
        problem, limit = self._problem, min(self._task.horizon, LONGEST)
        # The logs' last rows are no steps, since nothing follows them.
        logged, runs = self._usual_length(problem.logs) + 1, problem.whole_runs
        if problem.goal.reach or not (runs or problem.goal.has_aims):
            return limit
        return min(limit, max(self._usual_length(runs), min(logged, _SHORTEST)) if runs else logged)

    @cached_property
    def given(self) -> list[int]:
        """List the set-points, and any other inputs that change in steps."""
        stepwise = stepwise_columns(self._task, self._problem.logs)
        return sorted({*self._problem.aims.set_points, *{*self._window.inputs} & {*stepwise}})

    @cached_property
    def situations(self) -> list[Tensor]:
        """Return the `values` of logged runs, whose starts and set-points the trials repeat."""
        logs, window = self._problem.logs, self._window
        longest = self.steps if len(logs.early_rows(1)) < _FEW_EPISODES else len(logs)
        runs = [
            self.values(torch.cat([window.earlier_states(x.observations[0]), x.observations]))
            if window.steps
            else self.values(x.observations)
            for x in some_episodes(logs, _SITUATIONS, longest).episodes()
        ]
        whole = [x for x in runs if len(x) >= CUT_SHORT * self.steps]
        return [x[: self.steps] for x in (runs if self._problem.goal.reach else whole or runs)]

    def _widened_range(self, recorded: Tensor) -> Tensor:
        """Widen the recorded range by a margin, and to whatever the aims ask for."""
        goal, (low, high) = self._problem.goal, recorded.aminmax(dim=0)
        for name, aim in (goal.track | goal.reach).items():
            column, target = self.columns.resolved(name, aim, "")
            wanted = recorded[:, target] if isinstance(target, int) else low.new_tensor(target)
            low[column] = low[column].minimum(wanted.min())
            high[column] = high[column].maximum(wanted.max())
        limits = torch.stack([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])
        for side, names in enumerate((goal.minimise, goal.maximise)):
            for column in self._observed(list(names)):
                limits[side, column] += (2 * side - 1) * recorded[:, column].std()
        return limits

    def _observed(self, names: list[str]) -> dict[int, str]:
        found = {self.columns.find(name, "", with_actions=True): name for name in names}
        return {column: x for column, x in found.items() if column < self._task.observation_size}

    @cached_property
    def spans(self) -> list[float]:
        low, high = self._task.centring.restored(self._problem.ranges).aminmax(dim=0)
        spans: list[float] = (high - low).tolist()
        return spans

    def rounded(self, value: float, column: int) -> float:
        """Round a value to three significant digits of the column's range."""
        return round(value, 2 - math.floor(math.log10(self.spans[column] or 1e-4))) + 0.0

    @cached_property
    def limits(self) -> dict[int, tuple[float, float]]:
        """Set each column's abort limits a little beyond all data, and before a failure."""
        problem, restored = self._problem, self._task.centring.restored
        limits = self._widened_range(restored(problem.ranges).double().cpu())
        logged = self.values(thinned(problem.logs, _ROWS).observations)
        usual = logged.quantile(logged.new_tensor([_RARE, 1 - _RARE]), 0)
        if problem.expert:
            both = torch.cat([usual, self.values(problem.expert.observations)])
            usual = torch.stack(both.aminmax(dim=0))
        inner = (usual + restored(torch.stack(self._task.healthy_box()))) / 2
        for column, name in self._observed(list(problem.goal.within)).items():
            # A stated limit that the logs often cross would abort every trial.
            low, high = problem.goal.within[name].low, problem.goal.within[name].high
            if low is not None and low <= usual[0, column]:
                inner[0, column].clamp_(min=low)
            if high is not None and high >= usual[1, column]:
                inner[1, column].clamp_(max=high)
        lows, highs = limits[0].maximum(inner[0]).tolist(), limits[1].minimum(inner[1]).tolist()
        free = {*self.given, *(x[0] for x in (*self._window.angles, *self._window.flags))}
        return {
            x: (self.rounded(lows[x], x), self.rounded(highs[x], x))
            for x in self._window.predicted
            if x not in free and self.spans[x]
        }

    def was_aborted(self, episode: Transitions) -> bool:
        """Tell whether an episode stopped early, just after crossing a limit."""
        if len(episode) + self._window.steps >= CUT_SHORT * self.steps:
            return False
        last = self.values(episode.next_observations[-_REACTION:])
        return any((last[:, x].clamp(*ends) != last[:, x]).any() for x, ends in self.limits.items())
