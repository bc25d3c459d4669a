"""What stands in for a system's state when one observation does not show all of it.

A state is the observation, with an angle's cosine in the angle's place; then the angles' sines;
then, newest first, each earlier step's change and action; then moving averages of the changes and
actions. With no past and no angles it is the observation itself. Models and policies take states
wherever they would take observations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from math import tau
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor


class Angle(NamedTuple):
    column: int
    turn: float = tau  # in the column's own unit
    centre: float = 0.0  # it wraps half a turn away from here


class Switch(NamedTuple):
    """A column that only ever has one of two values."""

    column: int
    off: float
    on: float


_LISTS = {"angles": Angle, "switches": Switch, "flags": Switch}
_OPTIONAL = "averages", "switches", "flags"


@cache
def _constant(values: tuple[Any, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Cache a constant that rollouts need at every step, in a form that autograd accepts."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)


def _take(rows: Tensor, columns: Sequence[int]) -> Tensor:
    """Select columns. Adjacent ones are sliced, which is several times as fast as gathering."""
    first = columns[0] if columns else 0
    if list(columns) == list(range(first, end := first + len(columns))):
        return rows if len(columns) == rows.shape[-1] and not first else rows[..., first:end]
    return rows.index_select(-1, _constant(tuple(columns), torch.long, rows.device))


def _switched(rows: Tensor, switches: tuple[Switch, ...]) -> Tensor:
    """Round each switch to the nearer of its two values, and let gradients pass unchanged."""
    if not switches:
        return rows
    known = {x.column: (1.0, x.off, x.on) for x in switches}
    table = tuple(known.get(column, (0.0, 0.0, 0.0)) for column in range(rows.shape[-1]))
    is_switch, off, on = _constant(table, rows.dtype, rows.device).unbind(1)
    nearer = torch.where(2 * rows > off + on, on, off)
    return torch.where(is_switch > 0, nearer + (rows - rows.detach()), rows)


@dataclass(frozen=True)
class Window:
    observation_size: int
    action_size: int
    steps: int = 0
    inputs: tuple[int, ...] = ()  # columns that are given from outside, and not predicted
    angles: tuple[Angle, ...] = ()
    max_change: tuple[float, ...] = ()  # of each action in one step; it needs `steps`
    # Weights and then a bias, from `present` to the action that is assumed before an episode.
    earlier_action: tuple[tuple[float, ...], ...] = ()
    averages: tuple[int, ...] = ()  # their time constants in steps; they need `steps`
    switches: tuple[Switch, ...] = ()  # among the actions
    flags: tuple[Switch, ...] = ()  # switches among the predicted observations

    def record(self) -> dict[str, Any]:
        record = asdict(self) | {key: [list(x) for x in getattr(self, key)] for key in _LISTS}
        return {key: x for key, x in record.items() if x or key not in _OPTIONAL}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            key: tuple(x) if isinstance(x, list) else x for key, x in record.items()
        }
        values |= {
            key: tuple(kind(*x) for x in record.get(key, ())) for key, kind in _LISTS.items()
        }
        values["earlier_action"] = tuple(map(tuple, record["earlier_action"]))
        return cls(**values)

    @property
    def is_plain(self) -> bool:
        return not (self.steps or self.inputs or self.angles or self.switches)

    @cached_property
    def predicted(self) -> list[int]:
        """The observation's columns that the model predicts, which are all but the inputs."""
        return [x for x in range(self.observation_size) if x not in self.inputs]

    @cached_property
    def input_columns(self) -> list[int]:
        """The columns of a state that hold inputs, including the sines of input angles."""
        sines = enumerate(self.angles, self.observation_size)
        return [*self.inputs, *(place for place, x in sines if x.column in self.inputs)]

    @property
    def present_size(self) -> int:
        return self.observation_size + len(self.angles)

    @property
    def step_size(self) -> int:
        return len(self.predicted) + self.action_size

    @property
    def averages_start(self) -> int:
        return self.present_size + self.steps * self.step_size

    @property
    def state_size(self) -> int:
        return self.averages_start + len(self.averages) * (self.observation_size + self.action_size)

    @cached_property
    def action_columns(self) -> list[int]:
        """The columns of a state that hold earlier actions or their averages."""
        actions = [True] * self.action_size
        flags = [False] * self.present_size
        flags += ([False] * len(self.predicted) + actions) * self.steps
        flags += ([False] * self.observation_size + actions) * len(self.averages)
        return [column for column, is_action in enumerate(flags) if is_action]

    @property
    def motion_size(self) -> int:
        """The number of leading columns that hold the present and, with a past, its last change."""
        return self.present_size + len(self.predicted) * bool(self.steps)

    @cached_property
    def _rates(self) -> tuple[float, ...]:
        width = self.observation_size + self.action_size
        return tuple(1 / steps for steps in self.averages for _ in range(width))

    def _replaced(self, rows: Tensor, columns: list[int], values: Tensor) -> Tensor:
        size = self.observation_size
        if len(columns) == 1:
            parts = rows[..., : columns[0]], values, rows[..., columns[0] + 1 : size]
            return torch.cat([x for x in parts if x.shape[-1]], -1)
        order = [size + columns.index(x) if x in columns else x for x in range(size)]
        return _take(torch.cat([_take(rows, range(size)), values], -1), order)

    def _angles(self, like: Tensor) -> tuple[list[int], Tensor, Tensor]:
        columns, turns, centres = zip(*self.angles, strict=True)
        kind = like.dtype, like.device
        return list(columns), _constant(turns, *kind), _constant(centres, *kind)

    def wrapped(self, observations: Tensor) -> Tensor:
        """Wrap angles into their turn and round flags to on or off, as a sensor would."""
        observations = _switched(observations, self.flags)
        if not self.angles:
            return observations
        columns, turns, centres = self._angles(observations)
        angles = _take(observations, columns)
        angles = angles - turns * ((angles - centres) / turns).round()
        return self._replaced(observations, columns, angles)

    def change(self, before: Tensor, after: Tensor) -> Tensor:
        """Subtract two observations, taking each angle the short way round."""
        changes = after - before
        if not self.angles:
            return changes
        columns, turns, _ = self._angles(changes)
        angles = _take(changes, columns)
        return self._replaced(changes, columns, angles - turns * (angles / turns).round())

    def present(self, observations: Tensor) -> Tensor:
        """Encode observations as a state's first columns, with a cosine and a sine per angle."""
        if not self.angles:
            return observations
        columns, turns, centres = self._angles(observations)
        radians = (_take(observations, columns) - centres) * (tau / turns)
        return torch.cat([self._replaced(observations, columns, radians.cos()), radians.sin()], -1)

    def observations(self, states: Tensor) -> Tensor:
        if not self.angles:
            return _take(states, range(self.observation_size))
        columns, turns, centres = self._angles(states)
        radians = states[..., self.observation_size : self.present_size].atan2(
            _take(states, columns)
        )
        return self._replaced(states, columns, radians * (turns / tau) + centres)

    def with_inputs(self, observations: Tensor, values: Tensor) -> Tensor:
        if not self.inputs:
            return observations
        values = values.expand(*observations.shape[:-1], -1)
        return self._replaced(observations, list(self.inputs), values)

    def inputs_of(self, states: Tensor) -> Tensor:
        return self.observations(states)[..., list(self.inputs)]

    def of_steps(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Build states without averages from (N, steps + 1, O) and (N, steps, A), newest first."""
        changes = self.change(observations[:, 1:], observations[:, :-1])[..., self.predicted]
        past = torch.cat([changes, actions], -1).flatten(1)
        return torch.cat([self.present(observations[:, 0]), past], -1)

    def assumed_actions(self, observations: Tensor) -> Tensor:
        """Estimate the actions that hold the system still, for use when the true are unknown."""
        fit = observations.new_tensor(self.earlier_action)
        return self.present(observations) @ fit[:-1] + fit[-1]

    def first(self, observations: Tensor, actions: Tensor | None = None) -> Tensor:
        """Build an episode's first state, as if the system had rested under these actions."""
        present = self.present(observations)
        if not self.steps:
            return present
        actions = self.assumed_actions(observations) if actions is None else actions
        still = torch.zeros_like(observations)
        steps = [_take(still, self.predicted), actions] * self.steps
        return torch.cat([present, *steps, *[still, actions] * len(self.averages)], -1)

    def after(
        self, states: Tensor, actions: Tensor, observations: Tensor, changes: Tensor | None = None
    ) -> Tensor:
        """Return the states one step later, after these actions have led to these observations."""
        present = self.present(observations)
        if not self.steps:
            return present
        if changes is None:
            changes = self.change(self.observations(states), observations)
        parts = [present, _take(changes, self.predicted), actions]
        if self.steps > 1:
            parts.append(states[..., self.present_size : self.averages_start - self.step_size])
        if self.averages:
            newest = torch.cat([changes, actions] * len(self.averages), -1)
            averages = states[..., self.averages_start :]
            parts.append(averages.lerp(newest, _constant(self._rates, states.dtype, states.device)))
        return torch.cat(parts, -1)

    def earlier_states(self, state: Tensor) -> Tensor:
        """Rebuild a starting state for each earlier step that `state` remembers, oldest first."""
        steps = state[self.present_size : self.averages_start].view(self.steps, self.step_size)
        observations = self.observations(state).repeat(self.steps, 1)
        observations[:, self.predicted] -= steps[:, : len(self.predicted)].cumsum(0)
        return self.first(observations.flip(0))

    def limited(self, states: Tensor, actions: Tensor) -> Tensor:
        """Return the nearest actions that the switches and the rate limit allow."""
        actions = _switched(actions, self.switches)
        if not self.max_change:
            return actions
        last = states[..., self.motion_size : self.motion_size + self.action_size]
        most = actions.new_tensor(self.max_change)
        return actions.maximum(last - most).minimum(last + most)
