"""Whether the plant in new recordings still answers commands as it did in the logs."""

from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from ...core.scorecard import amount
from ...core.types import Transitions
from ...dynamics.ensemble import Ensemble
from ..checks import Check, if_failed
from ..model import replay
from ..objectives.aims import Columns
from ..problem import Problem
from ..scoring import some_episodes
from ..simulator import Simulator

_STEPS, _REPLAYS, _PIECES, _PIECE = 10, 128, 32, 250
_FEWEST_STEPS, _FEWEST_LATEST = 60, 300
_LEAST_MISS = 0.01  # of a column's spread, since a nearly exact model may well miss twice as much
_LARGE_PER_USUAL = 2.44  # For Gaussian errors, the 90th percentile of the size over its median.
_MOST_MISS, _MOST_GAIN, _EXPLAINED = 3.0, 0.1, 0.2
_GAINS = (1.0, 0.95, 1.05, 0.9, 1.1, 0.85, 1.15, 0.8, 1.25, 0.7, 1.5, 0.6, 2.0, 0.5)
_COMMANDS_APART = 4  # Up to so many commands, each may have a gain of its own.


@dataclass(frozen=True)
class Drift:
    level: Literal["drifted", "not drifted", "not known"]
    reasons: list[str]
    checks: list[dict[str, str]] = field(default_factory=list)  # as a verdict has them
    gain: float | None = None  # The commands' effect, where that in the logs is 1.


class _Replays:
    """The model replays the recorded commands for a few steps, from all over some recordings."""

    def __init__(self, problem: Problem, model: Ensemble, recorded: Transitions, steps: int):
        self._problem, self._model, self._steps = problem, model, steps
        self._recorded = some_episodes(recorded, _PIECES, _PIECE)
        simulator = self._simulator(self._recorded)
        usable = (simulator.steps_left >= steps).nonzero()[:, 0]
        self._rows = usable[:: len(usable) // _REPLAYS + 1]
        low, high = problem.task.action_bounds()
        self._pivots = problem.logs.actions.median(0).values * ((low > 0) | (high < 0))

    def __len__(self) -> int:
        return len(self._rows)

    def _simulator(self, recorded: Transitions) -> Simulator:
        problem = self._problem
        parts = recorded, torch.Generator(), problem.aims.set_points
        return Simulator(self._model, problem.task, *parts, range_of=problem.ranges)

    def _weakened(self, gains: Tensor) -> Transitions:
        """Scale the recorded commands by these gains, including those that the states remember."""
        steps, columns = self._recorded, self._problem.task.state_layout.action_columns
        shifts = (1 - gains) * self._pivots

        def scaled(states: Tensor) -> Tensor:
            states, count = states.clone(), len(columns) // len(gains)
            states[:, columns] = states[:, columns] * gains.repeat(count) + shifts.repeat(count)
            return states

        before, after = map(scaled, (steps.observations, steps.next_observations))
        actions = steps.actions * gains + shifts
        return replace(steps, observations=before, actions=actions, next_observations=after)

    def misses(self, commands: tuple[int, ...] = (), gain: float = 1.0) -> Tensor:
        """Return the (N, O) errors of the members' mean, as if these commands had this gain."""
        gains = torch.ones_like(self._pivots)
        gains[list(commands)] = gain
        simulator = self._simulator(self._weakened(gains))
        rows = self._rows.repeat(simulator.members)
        errors = replay(simulator, self._problem.task, rows, self._steps)[-1]
        return errors.view(simulator.members, len(self._rows), -1).mean(0).abs()


def _best_gain(replays: _Replays, commands: tuple[int, ...], usual: Tensor) -> tuple[float, float]:
    """Return the share of error that the best gain leaves, and that gain (1 if it helps little)."""
    losses = torch.stack([(replays.misses(commands, x) / usual).mean() for x in _GAINS])
    left = float(losses.min() / losses[0].clamp(min=1e-12))
    return left, _GAINS[int(losses.argmin())] if left < 1 - _EXPLAINED else 1.0


def _checks(problem: Problem, logged: _Replays, new: _Replays, steps: int) -> Drift:
    task, columns = problem.task, Columns(problem.task)
    usual, large = logged.misses().quantile(torch.tensor([0.5, 0.9]), 0)
    # Recordings may dwell where the model has always been poor, as at a contact with the ground.
    scale = usual.maximum(large / _LARGE_PER_USUAL)
    scale = scale.maximum(_LEAST_MISS * problem.ranges.std(0)).clamp(min=1e-12)
    misses = new.misses().median(0).values
    worst = int((misses / scale).argmax())
    ours, theirs = (
        f"{amount(float(x[worst] * columns.units[worst]))} {columns.unit(worst)}".strip()
        for x in (misses, usual)
    )
    name = f"Model: miss in {steps} steps, as a multiple of that in the logs"
    fault = (
        f"After {steps} steps the model typically misses `{columns.short(worst)}` by {ours}. "
        f"In logs that it was not trained on, it missed by {theirs}."
    )
    checks = [Check(name, float((misses / scale)[worst]), _MOST_MISS, None, fault, "", unit="")]
    switches, gain = [x.column for x in task.state_layout.switches], None
    every = tuple(x for x in range(task.action_size) if x not in switches and not task.is_discrete)
    if every:
        groups = [every, *([(x,) for x in every] if 1 < len(every) <= _COMMANDS_APART else ())]
        fits = {x: _best_gain(new, x, scale) for x in groups}
        commands = min(fits, key=lambda x: fits[x][0])
        # A model may overrate a command's effect in the logs too, and that is no drift.
        gain = round(fits[commands][1] / _best_gain(logged, commands, scale)[1], 2)
        who = f"`{columns.short(task.observation_size + commands[0])}` had"
        fault = (
            f"The plant behaves as if {who if len(commands) == 1 else 'its commands had'} "
            f"about {gain:g} times the effect that the logs show."
        )
        name = "Plant: change in the commands' effect"
        checks.append(Check(name, round(abs(gain - 1), 2), _MOST_GAIN, None, fault, ""))
    faults, rows = [x.fault for x in if_failed(*checks)], [x.row() for x in checks]
    fine = "The model predicts these recordings about as well as it predicts the logs."
    return Drift("drifted" if faults else "not drifted", faults or [fine], rows, gain)


@torch.no_grad()
def drift_in(recorded: Transitions, problem: Problem, model: Ensemble) -> Drift:
    """Check all steps, and the last quarter alone, since a recent change would drown in them."""
    ages = [x.steps_into_episode() for x in (recorded, problem.holdout)]
    steps, model = min(_STEPS, *(int(x.median()) + 1 for x in ages)), model.reunited()
    logged = _Replays(problem, model, problem.holdout, steps)
    whole = _Replays(problem, model, recorded, steps)
    if len(recorded) < _FEWEST_STEPS or not whole or not logged:
        reason = f"It takes {_FEWEST_STEPS} steps or more, in runs of some length, to tell."
        return Drift("not known", [reason])
    found, last = _checks(problem, logged, whole, steps), recorded[-len(recorded) // 4 :]
    if found.level == "drifted" or len(last) < _FEWEST_LATEST:
        return found
    if not (latest := _Replays(problem, model, last, steps)):
        return found
    late = _checks(problem, logged, latest, steps)
    remark = "It shows only in the last quarter of the recordings."
    return replace(late, reasons=[*late.reasons, remark]) if late.level == "drifted" else found
