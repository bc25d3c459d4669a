"""What an engineer would measure of episodes, recorded or imagined, in the user's units."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..core.task import Task
from ..core.types import Transitions
from .objectives.aims import Aims, Columns
from .objectives.objective import FAILURE_COST

OVERALL, LONGEST = "overall", 2000
_SHORTEST_STRETCH, _SETTLED, _TAIL = 10, 0.05, 0.2  # steps, a share of the jump, and of the stretch
_COMMANDS_LISTED = 4


class Figure(NamedTuple):
    """Its value over any set of episodes is the sum of their totals over that of their counts."""

    title: str
    unit: str  # "share" stands for a part of the whole.
    totals: Tensor
    counts: Tensor
    is_signed: bool = False

    def value(self, episodes: slice = slice(None)) -> float | None:
        count = float(self.counts[episodes].sum())
        return float(self.totals[episodes].sum()) / count if count else None


def failures(last: Transitions, aims: Aims, task: Task) -> Tensor:
    """Tell which last steps are failures. A recording may lack the flag, and a success have it."""
    is_broken = task.terminated(task.state_layout.observations(last.next_observations))
    return is_broken | (last.terminated & ~aims.reached(last))


class _Groups:
    """Consecutive rows, of which `begins` marks each group's first."""

    def __init__(self, begins: Tensor):
        self.numbers, self.firsts = begins.cumsum(0) - 1, begins.nonzero()[:, 0]
        self.sizes = self.numbers.bincount()
        self.ages = torch.arange(len(begins), device=begins.device) - self.firsts[self.numbers]

    def sum(self, values: Tensor) -> Tensor:
        return self.numbers.bincount(values.double())

    def max(self, values: Tensor) -> Tensor:
        values = values.double()
        return values[self.firsts].scatter_reduce(0, self.numbers, values, "amax")

    def first_age(self, flags: Tensor) -> Tensor:
        """Find where in each group its first flag is. Without one, that is past its end."""
        return -self.max(-self.ages.where(flags, len(flags)))


class _Measurer:
    def __init__(self, steps: Transitions, aims: Aims, task: Task):
        self._steps, self._aims, self._task, self._columns = steps, aims, task, Columns(task)
        self._begins = steps.steps_into_episode() == 0
        self._episodes, self._values = _Groups(self._begins), self._columns.values(steps)
        self._period, self._time = task.period or 1.0, "s" if task.period else "steps"
        last = steps[self._episodes.firsts + self._episodes.sizes - 1]
        self._failed = failures(last, aims, task)
        self.figures: dict[str, Figure] = {}

    def _per_step(
        self, key: str, title: str, unit: str, values: Tensor, is_signed: bool = False
    ) -> None:
        totals, counts = self._episodes.sum(values), self._episodes.sizes
        self.figures[key] = Figure(title, unit, totals, counts, is_signed)

    def _per_episode(self, key: str, title: str, unit: str, values: Tensor) -> None:
        self.figures[key] = Figure(title, unit, values.double(), torch.ones_like(values).long())

    def _step_responses(self, name: str, errors: Tensor, tolerance: float, jumps: Tensor) -> None:
        """A stretch lasts from an episode's start, or a jump of the set-point, to the next."""
        stretches, unit = _Groups(self._begins | jumps), self._unit(name)
        first, numbers, ages = errors[stretches.firsts], stretches.numbers, stretches.ages
        is_long = stretches.sizes >= _SHORTEST_STRETCH
        is_step = is_long & (first.abs() > 2 * tolerance)
        is_outside = errors.abs() > (_SETTLED * first.abs()).clamp(min=tolerance)[numbers]
        # An angle that wraps changes its sign too, but by a leap.
        earlier = errors.roll(1).where(ages > 0, errors)
        crosses = (errors * earlier < 0) & ((errors - earlier).abs() < 1.5 * first.abs()[numbers])
        has_arrived = ages >= stretches.first_age(crosses | ~is_outside)[numbers]
        beyond = (-first.sign()[numbers] * errors).relu() * has_arrived
        is_tail = ages >= ((1 - _TAIL) * stretches.sizes).long()[numbers]
        found = {
            "overshoot": (unit, stretches.max(beyond), is_step),
            "settling time": (
                self._time,
                stretches.max((ages + 1) * is_outside) * self._period,
                is_step,
            ),
            "remaining offset": (
                unit,
                (stretches.sum(errors * is_tail) / stretches.sum(is_tail)).abs(),
                is_long,
            ),
        }
        episodes = self._episodes.numbers[stretches.firsts]
        for title, (unit, values, counts) in found.items():
            sums = episodes.bincount(values * counts), episodes.bincount(counts.double())
            self.figures[f"{title.replace(' ', '_')}_{name}"] = Figure(
                f"{name}: {title}", unit, *sums
            )

    def _unit(self, name: str) -> str:
        return self._columns.unit(self._columns.find(name, "", with_actions=True))

    def tracking(self) -> None:
        steps, window = self._steps, self._task.state_layout
        moves = window.change(
            *map(window.observations, (steps.observations, steps.next_observations))
        )
        moves = moves.abs() * self._columns.units.to(moves)
        misses = self._aims.misses(steps).unbind(-1)
        for (name, aim), miss in zip(self._aims.goal.track.items(), misses, strict=False):
            tolerance, unit = aim.tolerance or 1.0, self._unit(name)
            errors, (_, target) = miss * tolerance, self._columns.resolved(name, aim, "track")
            self._per_step(f"mean_error_{name}", f"{name}: mean error", unit, errors.abs())
            worst = self._episodes.max(errors.abs())
            self._per_episode(f"worst_error_{name}", f"{name}: worst error", unit, worst)
            jumps = moves[:, target] > tolerance if isinstance(target, int) else self._begins
            self._step_responses(name, errors, tolerance, jumps)

    def limits_and_amounts(self) -> None:
        goal = self._aims.goal
        for name, limits in goal.within.items():
            values = self._values[:, self._columns.find(name, "within", with_actions=True)]
            is_outside = values.clamp(limits.low, limits.high) != values
            self._per_step(f"outside_{name}", f"{name}: time outside limits", "share", is_outside)
        for name in (*goal.minimise, *goal.maximise):
            values = self._values[:, self._columns.find(name, "", with_actions=True)]
            self._per_step(f"mean_{name}", f"{name}: mean", self._unit(name), values, True)
        if goal.function:
            costs = self._aims.function_costs(self._values)
            self._per_step("mean_function", "Your function: mean", "", costs, True)

    def effort(self) -> None:
        actions, task = self._steps.actions, self._task
        moves = actions.diff(dim=0, prepend=actions[:1]).abs() * ~self._begins[:, None]
        low, high = task.action_bounds(actions.device)
        rest = (low + high) / 2 * ((low > 0) | (high < 0))  # Zero, unless that is out of range.
        sizes = (actions - rest).abs()
        if task.is_discrete:
            self._per_step("movement", "Steps that change the action", "share", moves.any(-1))
        elif task.action_size > _COMMANDS_LISTED:
            sizes = (sizes / (high - rest).maximum(rest - low).clamp(min=1e-12)).mean(-1)
            self._per_step("effort", "Effort, of the commands' largest", "share", sizes)
            moves = (moves / (high - low).clamp(min=1e-12)).mean(-1)
            self._per_step("movement", "Change a step, of their range", "share", moves)
        else:
            for place in range(task.action_size):
                column = task.observation_size + place
                name, unit = self._columns.short(column), self._columns.unit(column)
                self._per_step(f"effort_{name}", f"{name}: mean effort", unit, sizes[:, place])
                self._per_step(f"movement_{name}", f"{name}: change a step", unit, moves[:, place])

    def outcomes(self) -> None:
        episodes, aims = self._episodes, self._aims
        if aims.goal.reach:
            is_there = aims.reached(self._steps)
            succeeded = (episodes.sum(is_there) > 0) & ~self._failed
            self._per_episode("successes", "Episodes that succeed", "share", succeeded)
            times = (episodes.first_age(is_there) + 1) * self._period * succeeded
            self.figures["time_to_succeed"] = Figure(
                "Time to succeed", self._time, times, succeeded.long()
            )
        self._per_episode("failures", "Episodes that fail", "share", self._failed)
        if aims.goal.has_aims:
            missed = (min(self._task.horizon, LONGEST) - episodes.sizes).relu() * self._failed
            totals = episodes.sum(aims.cost(self._steps)) + FAILURE_COST * missed
            # With a state to reach, a shorter episode is a cheaper one.
            counts = torch.ones_like(missed) if aims.goal.reach else episodes.sizes + missed
            self.figures[OVERALL] = Figure("All aims together", "", totals, counts)


@torch.no_grad()
def measure(steps: Transitions, aims: Aims, task: Task) -> dict[str, Figure]:
    """Measure (N,) consecutive steps, in which `ended` marks each episode's last."""
    measurer = _Measurer(steps, aims, task)
    measurer.tracking()
    measurer.limits_and_amounts()
    measurer.effort()
    measurer.outcomes()
    return measurer.figures
