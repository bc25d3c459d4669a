"""Read aims from the expert: the columns that it holds steadier than the logged controller does.

A few runs can show a coincidence, so the logs, which are many, have to bear each aim out.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...core.task import Task
from ...core.types import Transitions
from ...core.window import Window
from ...maths.linear import ridge
from ..config import Goal, Target
from .aims import Aims, Columns, rounded, stepwise_columns

_CANDIDATES = 41
_FLOOR = 0.01  # Errors below this many standard deviations all count alike.
_STEADIER = 1.5  # The logs' typical error must be this many times the expert's.
_TIGHT, _NEARLY_AS_TIGHT = 0.25, 2.0
_EXPLAINED, _IS_RATE = 0.3, 0.8
_LONGEST_SMOOTHING, _SMOOTHED_SHARE = 16, 0.05
# Standard deviations of the logs: a step's change that is motion, a fast one, and a held error.
_MOVING, _FAST, _HELD = 0.01, 0.1, 0.1
_MOVING_COLUMNS = 4
_SMALLEST_TOLERANCE = 0.02  # of the logs' mean error


@dataclass(frozen=True)
class _Candidate:
    column: int
    target: int | float  # a set-point's column, or a true value
    typical: float  # the expert's error, in standard deviations of the logs
    gain: float  # the logs' typical error over the expert's
    tolerance: float


def _typical(errors: Tensor) -> Tensor:
    """The geometric mean, which the way to a target sways far less than the time spent there."""
    return (errors.abs() + _FLOOR).log().mean(0).exp()


def _changes(window: Window, steps: Transitions) -> Tensor:
    return window.change(*map(window.observations, (steps.observations, steps.next_observations)))


def _smoothed(errors: Tensor, steps: Transitions, length: int) -> Tensor:
    """Average errors over `length` steps, since the logs' exploration shakes the fast columns."""
    is_whole = (steps.steps_into_episode() >= length - 1)[length - 1 :]
    if 2 * int(is_whole.sum()) < len(steps):
        return errors
    return functional.avg_pool1d(errors[None], length, 1)[0][is_whole]


def follows(followers: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
    """Slopes by which columns follow the given ones, and whether those explain much of each."""
    if not given.shape[1]:
        return followers.new_zeros(0, followers.shape[1]), torch.zeros_like(followers[0]).bool()
    slopes, _, residuals = ridge(given, followers, 1e-3)
    return slopes.float(), residuals.var(0) < (1 - _EXPLAINED) * followers.var(0)


class _Reader:
    def __init__(self, task: Task, logs: Transitions, expert: Transitions):
        window, self._columns = task.state_layout, Columns(task)
        self._logs, self._expert = logs, expert
        self._logged, self._shown = (
            window.observations(x.observations) for x in (self._logs, self._expert)
        )
        self._spreads = (self._logged.std(0) * self._columns.units).tolist()
        self._length = min(_LONGEST_SMOOTHING, math.ceil(_SMOOTHED_SHARE * task.horizon))
        self.given = sorted({*window.inputs, *stepwise_columns(task, logs)})
        self.free = [x for x in window.predicted if x not in self.given and self._spreads[x]]
        self._changes = _changes(window, logs)
        self._slopes, self._follows = follows(self._logged, self._logged[:, self.given])

    def _errors(self, rows: Tensor, column: int, targets: list[int] | list[float]) -> Tensor:
        aims = [(column, target, self._spreads[column]) for target in targets]
        errors: Tensor = self._columns.errors(aims)(rows)
        return errors

    def _level(self, column: int) -> float:
        """Find the value at which the expert dwells. It is zero unless the runs clearly differ."""
        values = self._shown[:, column].double() * self._columns.units[column]
        values = values + self._columns.origins[column]
        levels = values.quantile(torch.linspace(0, 1, _CANDIDATES).double()).tolist()
        errors = self._errors(self._shown, column, levels).abs()
        best = int((errors + errors.median(0).values.min() + _FLOOR).log().mean(0).argmin())
        doubt = float(_typical(errors[:, best])) * self._spreads[column]
        digits = 1 - math.floor(math.log10(doubt))
        return 0.0 if abs(levels[best]) <= doubt else float(round(levels[best], digits))

    def _may_follow_inputs(self, candidate: _Candidate) -> bool:
        """Tell whether a column follows the inputs in the logs, and the expert cannot refute it."""
        column = candidate.column
        expected = self._shown[:, self.given] @ self._slopes[:, column]
        moved = (expected - expected.median()) / self._logged[:, column].std()
        return bool(self._follows[column] and _typical(moved) < 2 * candidate.typical)

    def _ground(self, target: int | float) -> float:
        """Return the factor by which an expert may err more, as its set-points spread wider."""
        if not isinstance(target, int):
            return 1.0
        ratio = self._shown[:, target].std() / self._logged[:, target].std()
        return max(1.0, float(ratio.nan_to_num(1, 1)))

    def best_aim(self, column: int) -> _Candidate | None:
        found = []
        for target in [*self.given, self._level(column)]:
            ours, theirs = (
                self._errors(rows, column, [target])[:, 0] for rows in (self._shown, self._logged)
            )
            ground = self._ground(target)
            gain = _typical(_smoothed(theirs, self._logs, self._length)) / _typical(
                _smoothed(ours / ground, self._expert, self._length)
            )
            mean = ours.abs().mean().maximum(_SMALLEST_TOLERANCE * theirs.abs().mean())
            tolerance = rounded(float(mean) * self._spreads[column])
            found.append(
                _Candidate(column, target, float(_typical(ours / ground)), float(gain), tolerance)
            )
        *followed, constant = found
        if best := min(followed, key=lambda x: x.typical, default=None):
            # One set-point looks like a constant, and then only the logs show that it is followed.
            is_followed = self._logged[:, [column, int(best.target)]].T.corrcoef()[0, 1] > 0.5
            if best.typical < constant.typical * (
                _NEARLY_AS_TIGHT if is_followed else 1 / _STEADIER
            ):
                return best
        return None if self._may_follow_inputs(constant) else constant

    def is_rate(self, aim: _Candidate, aimed: list[int]) -> bool:
        """Tell whether a column is another's rate. As an aim, it would only slow the approach."""
        others = [x for x in (self.free if aim.target == 0.0 else aimed) if x != aim.column]
        rows = torch.cat([self._logged[:, [aim.column]], self._changes[:, others]], 1)
        return bool(others and (rows.T.corrcoef()[0, 1:].abs() > _IS_RATE).any())


def is_gait(task: Task, logs: Transitions, steps: Transitions, held: int) -> bool:
    """Tell whether these steps keep many columns moving. `held` counts the columns held steady.

    A gait's speed and posture are steady too, and a joint may rest at its stop, but they do not say
    how to move. Slow motion is no gait if a column is held for every other actuator.
    """
    window = task.state_layout
    changes = _changes(window, steps).abs()[:, window.predicted]
    changes = changes[changes.any(1)] if changes.any() else changes + torch.inf
    paces = (
        changes.median(0).values / window.observations(logs.observations).std(0)[window.predicted]
    )
    if 2 * held < task.action_size:
        return int((paces > _MOVING).sum()) >= _MOVING_COLUMNS
    return int((paces > _FAST).sum()) >= max(_MOVING_COLUMNS, task.action_size)


def read_aims(task: Task, logs: Transitions, expert: Transitions) -> Goal:
    reader, columns = _Reader(task, logs, expert), Columns(task)
    aims = [x for x in map(reader.best_aim, reader.free) if x and x.gain > _STEADIER]
    # On a spring, a position also looks like the rate of its speed, so the speed goes first.
    aims = [x for x in aims if not reader.is_rate(x, [])]
    aims = [x for x in aims if not reader.is_rate(x, [aim.column for aim in aims])]
    held = [aim.target for aim in aims if aim.typical < _HELD]
    follows_set_point = any(isinstance(target, int) for target in held)
    if not follows_set_point and is_gait(task, logs, expert, len(held)):
        return Goal()
    loosest = max(_TIGHT, _NEARLY_AS_TIGHT * min((x.typical for x in aims), default=0))
    return Goal(
        track={
            columns.short(aim.column): Target(
                target=columns.short(aim.target) if isinstance(aim.target, int) else aim.target,
                tolerance=aim.tolerance,
            )
            for aim in aims
            if aim.typical <= loosest
        }
    )


def filled_in(stated: Goal, read: Goal, task: Task, logs: Transitions) -> Goal:
    """Add read aims for the other columns. None weighs over half as much as a stated one."""
    named = {*stated.track, *stated.reach, *stated.minimise, *stated.maximise}
    further = {name: aim for name, aim in read.track.items() if name not in named}
    if stated.has_aims and further:
        theirs, ours = (
            Aims(x, task, logs).misses(logs).abs().mean(0)
            for x in (stated.model_copy(update={"function": None}), Goal(track=further))
        )
        limit = (float(theirs.mean()) if len(theirs) else 1) / 2
        for (name, aim), cost in zip(further.items(), ours.tolist(), strict=True):
            tolerance = rounded((aim.tolerance or 1) * max(1, cost / limit))
            further[name] = Target(target=aim.target, tolerance=tolerance)
    return stated.model_copy(update={"track": stated.track | further})
