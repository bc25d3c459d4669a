"""A goal's aims as a cost of steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...core.errors import UnderstudyError
from ...core.names import column_names, find_columns, split_unit, without_role
from ...core.task import Task
from ...core.types import Transitions, thinned
from ...nets.tracking_policy import Errors
from ..config import Goal, Target

# From (N,) tensors by their columns' names, to the cost of each of the N steps.
CostFunction = Callable[[dict[str, Tensor]], Any]
_ROWS = 50_000
_CORNER = 0.1  # of a tolerance. Smaller errors cost quadratically, and larger ones linearly.
_USUAL_TOLERANCE = 0.25  # of the logs' mean error
_OUTSIDE_COST = 10.0  # for each standard deviation beyond a range
_UNDEFINED_COST = 100.0
_SELDOM = 0.05  # A set-point changes in less than this share of the steps.


def soft_abs(values: Tensor, corner: float = _CORNER) -> Tensor:
    return (values.square() + corner**2).sqrt() - corner


def rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


class Columns:
    """The observations and then the actions, by the user's names and in the user's units."""

    def __init__(self, task: Task):
        self._task, size = task, task.observation_size
        self.names = column_names(task.observation_parts, size, "observation")
        actions = {} if task.is_discrete else task.action_parts
        self.names += column_names(actions, task.action_size, "action")
        self.origins = torch.tensor(task.centring.origin or [0.0] * size, dtype=torch.float64)
        self.units = torch.tensor(task.centring.unit or [1.0] * size, dtype=torch.float64)

    def matching(self, name: str, key: str, with_actions: bool = False) -> list[int]:
        names = self.names if with_actions else self.names[: self._task.observation_size]
        # A file's `obs_3` has lost its name, and is column 3.
        entry = (
            int(short) if (short := without_role(name)).isdigit() and name not in names else name
        )
        return find_columns([entry], dict.fromkeys(names, 1), len(names), f"goal.{key}")

    def find(self, name: str, key: str, with_actions: bool = False) -> int:
        first, *others = self.matching(name, key, with_actions)
        if others:
            found = ", ".join(self.names[x] for x in (first, *others))
            raise UnderstudyError(f"goal.{key}: {name} must name one column, and names {found}")
        return first

    def resolved(self, name: str, aim: Target, key: str) -> tuple[int, int | float]:
        """The aim's column, and its set-point's column or its value."""
        column = self.find(name, key)
        if not isinstance(aim.target, str):
            return column, float(aim.target)
        if (target := self.find(aim.target, key)) == column:
            raise UnderstudyError(f"goal.{key}: {name} cannot be its own set-point")
        return column, target

    def short(self, column: int) -> str:
        """Return a column's name without its unit, unless that would make it ambiguous."""
        bare = [split_unit(name)[0] for name in self.names]
        return bare[column] if bare.count(bare[column]) == 1 else self.names[column]

    def unit(self, column: int) -> str:
        return split_unit(self.names[column])[1]

    def values(self, steps: Transitions) -> Tensor:
        """Join each step's next observation, in true values, with its action."""
        observations = self._task.state_layout.observations(steps.next_observations)
        return torch.cat([self._task.centring.restored(observations), steps.actions], -1)

    def errors(self, targets: list[tuple[int, int | float, float]]) -> Errors:
        """Build `Errors` from (column, target, tolerance). An int target is a set-point column."""
        turns = {angle.column: angle.turn for angle in self._task.state_layout.angles}
        wraps = any(column in turns for column, _, _ in targets)
        errors = Errors(self._task.observation_size, len(targets), wraps)
        for place, (column, target, tolerance) in enumerate(targets):
            errors.weights[column, place] = self.units[column] / tolerance
            if isinstance(target, int):
                errors.weights[target, place] = -self.units[target] / tolerance
            level = self.origins[target] if isinstance(target, int) else target
            errors.offsets[place] = (self.origins[column] - level) / tolerance
            errors.turns[place] = turns.get(column, 0) * self.units[column] / tolerance
        return errors


def stepwise_columns(task: Task, logs: Transitions) -> list[int]:
    """Find the columns that hardly ever change within an episode, as a set-point does."""
    window, steps = task.state_layout, thinned(logs, _ROWS)
    changes = window.change(
        *map(window.observations, (steps.observations, steps.next_observations))
    )
    return ((changes != 0).float().mean(0) < _SELDOM).nonzero()[:, 0].tolist()


def completed(goal: Goal, task: Task, logs: Transitions) -> Goal:
    """Fill in the goal's missing tolerances, and give each column its one exact name."""
    columns, steps = Columns(task), thinned(logs, _ROWS)
    observations, changes = task.state_layout.observations(steps.observations), {}
    for key in ("track", "reach"):
        changes[key] = targets = dict[str, Any]()
        for name, aim in getattr(goal, key).items():
            column, target = columns.resolved(name, aim, key)
            if column in task.state_layout.inputs:
                raise UnderstudyError(
                    f"goal.{key}: {name} is in system.inputs, so no policy can change it"
                )
            errors = columns.errors([(column, target, 1.0)]).to(observations.device)(observations)
            usual = rounded(_USUAL_TOLERANCE * float(errors.abs().mean())) or 1.0
            named = columns.short(target) if isinstance(target, int) else target
            targets[columns.short(column)] = Target(target=named, tolerance=aim.tolerance or usual)
    spreads = columns.values(steps).std(0).tolist()
    for key in ("minimise", "maximise", "within"):
        changes[key] = {
            columns.short(column): given or rounded(spreads[column]) or 1.0
            for name, given in getattr(goal, key).items()
            for column in columns.matching(name, key, with_actions=True)
        }
    return goal.model_copy(update=changes)


def described(goal: Goal, task: Task) -> list[str]:
    """A line for each aim of a completed goal."""
    columns, lines = Columns(task), []

    def amount(value: float, name: str) -> str:
        unit = columns.unit(columns.find(name, "", with_actions=True))
        return f"{value:.12g} {unit}".strip()

    for verb, targets in (("keeps", goal.track), ("brings", goal.reach)):
        for name, aim in targets.items():
            target = f"`{aim.target}`" if isinstance(aim.target, str) else amount(aim.target, name)
            lines.append(f"{verb} `{name}` within {amount(aim.tolerance or 0, name)} of {target}")
    for name, limits in goal.within.items():
        sides = {"above": limits.low, "below": limits.high}
        words = [f"{side} {amount(x, name)}" for side, x in sides.items() if x is not None]
        lines.append(f"keeps `{name}` {' and '.join(words)}")
    lines += [f"makes `{name}` small" for name in goal.minimise]
    lines += [f"makes `{name}` large" for name in goal.maximise]
    return lines + [f"makes {goal.function} small"] * bool(goal.function)


@dataclass(frozen=True)
class _Bounds:
    """A cost that rises linearly beyond `low` and `high`, for each of the `Columns`."""

    low: Tensor
    high: Tensor
    slopes: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        beyond = (self.low - values).relu() + (values - self.high).relu()
        return (beyond * self.slopes).sum(-1).float()


class Aims:
    """The cost of a completed goal. Its aims are scaled to cost 1 in an average logged step."""

    def __init__(
        self, goal: Goal, task: Task, logs: Transitions, function: CostFunction | None = None
    ):
        self.goal, self._window, self._function = goal, task.state_layout, function
        self._columns = columns = Columns(task)
        targets = [
            (*columns.resolved(name, aim, key), aim.tolerance or 1.0)
            for key in ("track", "reach")
            for name, aim in getattr(goal, key).items()
        ]
        self.errors = columns.errors(targets).to(logs.actions.device)
        self.tracked = [column for column, _, _ in targets]
        self.set_points = [target for _, target, _ in targets if isinstance(target, int)]
        values = columns.values(steps := thinned(logs, _ROWS))
        self._ranges, self._amounts = self._range_costs(values), self._amount_costs(values)
        self._least = self._unit = 0.0
        if function:
            if not (costs := self.function_costs(values)).isfinite().all():
                raise UnderstudyError(f"goal.function: {goal.function} is not finite on the logs")
            self._unit = float(costs.std().clamp(min=1e-12))
            self._least = float(costs.min()) - self._unit
        self._scale = 1 / max(float(self._unscaled(steps).mean()), 1.0)

    def _range_costs(self, values: Tensor) -> _Bounds:
        spreads = values.std(0, correction=0).clamp(min=1e-12)
        bounds = _Bounds(0 * spreads - torch.inf, 0 * spreads + torch.inf, _OUTSIDE_COST / spreads)
        for name, limits in self.goal.within.items():
            column = self._columns.find(name, "within", with_actions=True)
            for side, limit in ((bounds.low, limits.low), (bounds.high, limits.high)):
                side[column] = side[column] if limit is None else limit
        return bounds

    def _amount_costs(self, values: Tensor) -> _Bounds:
        """Price what is minimised or maximised. Going far beyond the logs earns nothing more."""
        (lowest, highest), spreads = values.aminmax(dim=0), values.std(0, correction=0)
        bounds = _Bounds(0 * spreads - torch.inf, 0 * spreads + torch.inf, 0 * spreads)
        sides = {
            "minimise": (bounds.high, lowest - spreads),
            "maximise": (bounds.low, highest + spreads),
        }
        for key, (side, best) in sides.items():
            for name, amount in getattr(self.goal, key).items():
                column = self._columns.find(name, key, with_actions=True)
                side[column], bounds.slopes[column] = best[column], 1 / amount
        return bounds

    def function_costs(self, values: Tensor) -> Tensor:
        assert self._function
        rows, name = values.flatten(0, -2), self.goal.function
        contract = "It gets a dict of torch tensors with N values each, and must return N costs"
        named = {self._columns.short(i): x for i, x in enumerate(rows.clone().unbind(-1))}
        try:
            costs = self._function(named)
        except Exception as error:  # It is the user's code, which may raise anything.
            raise UnderstudyError(f"goal.function: {name} raised {error!r}. {contract}") from None
        if not isinstance(costs, Tensor) or costs.shape != rows.shape[:1]:
            found = tuple(costs.shape) if isinstance(costs, Tensor) else type(costs).__name__
            raise UnderstudyError(f"goal.function: {name} returned {found}. {contract}")
        return costs.float().view(values.shape[:-1])

    def misses(self, steps: Transitions) -> Tensor:
        """(..., K): the errors after each step, in tolerances."""
        errors: Tensor = self.errors(self._window.observations(steps.next_observations))
        return errors

    def _unscaled(self, steps: Transitions) -> Tensor:
        misses, count = self.misses(steps), len(self.goal.track)
        costs = soft_abs(misses[..., :count]).sum(-1)
        if self.goal.reach:
            # A concave cost rewards arriving soon, even if a speed that must end at zero rises on
            # the way. It goes on inside the tolerances, since the true edge may lie further in.
            distances = (misses[..., count:].square().sum(-1) + _CORNER**2).sqrt()
            costs = costs + (distances / _CORNER).log()
        if self.goal.minimise or self.goal.maximise:
            costs = costs + self._amounts(self._columns.values(steps))
        if self._function:
            own = (self.function_costs(self._columns.values(steps)) - self._least) / self._unit
            # A rollout may leave the range in which the function is defined.
            costs = costs + own.nan_to_num(_UNDEFINED_COST, _UNDEFINED_COST, 0).clamp(min=0)
        return costs

    def cost(self, steps: Transitions) -> Tensor:
        costs = self._unscaled(steps) * self._scale
        return costs + self._ranges(self._columns.values(steps)) if self.goal.within else costs

    def never_met(self, observations: Tensor) -> list[str]:
        """The tracked columns that none of these (N, O) brings to its target, or past it."""
        lowest, highest = self.errors(observations).aminmax(dim=0)
        is_apart = ((lowest > 1) | (highest < -1)).tolist()
        return [
            x
            for x, apart in zip([*self.goal.track, *self.goal.reach], is_apart, strict=True)
            if apart
        ]

    def is_goal(self, observations: Tensor) -> Tensor:
        """Tell which observations are at the state to reach. If the goal has none, none is."""
        misses: Tensor = self.errors(observations)[..., len(self.goal.track) :]
        return (misses.abs() <= 1).all(-1) & bool(self.goal.reach)

    def reached(self, steps: Transitions) -> Tensor:
        return self.is_goal(self._window.observations(steps.next_observations))
