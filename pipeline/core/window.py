"""What stands in for a system's state when one observation does not show all of it.

A state is the observation, with an angle's cosine in the angle's place; then the angles' sines;
then, newest first, each earlier step's change and action. With no past and no angles it is the
observation itself. Models and policies take states wherever they would take observations.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from math import tau
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor


class Angle(NamedTuple):
    column: int
    turn: float = tau  # in the column's own unit
    centre: float = 0.0  # it wraps half a turn away from here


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

    def record(self) -> dict[str, Any]:
        return asdict(self) | {"angles": [list(angle) for angle in self.angles]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            key: tuple(x) if isinstance(x, list) else x for key, x in record.items()
        }
        values["angles"] = tuple(Angle(*x) for x in record["angles"])
        values["earlier_action"] = tuple(map(tuple, record["earlier_action"]))
        return cls(**values)

    @property
    def is_plain(self) -> bool:
        return not (self.steps or self.inputs or self.angles)

    @cached_property
    def predicted(self) -> list[int]:
        """The observation's columns that are no inputs."""
        return [x for x in range(self.observation_size) if x not in self.inputs]

    @cached_property
    def input_columns(self) -> list[int]:
        """Of a state."""
        sines = enumerate(self.angles, self.observation_size)
        return [*self.inputs, *(place for place, x in sines if x.column in self.inputs)]

    @property
    def present_size(self) -> int:
        return self.observation_size + len(self.angles)

    @property
    def step_size(self) -> int:
        return len(self.predicted) + self.action_size

    @property
    def state_size(self) -> int:
        return self.present_size + self.steps * self.step_size

    @property
    def motion_size(self) -> int:
        """A state's first columns: the present, and the latest change if there is a past."""
        return self.present_size + len(self.predicted) * bool(self.steps)

    def _replaced(self, rows: Tensor, columns: list[int], values: Tensor) -> Tensor:
        size = self.observation_size
        order = [size + columns.index(x) if x in columns else x for x in range(size)]
        return torch.cat([rows[..., :size], values], -1)[..., order]

    def _angles(self, like: Tensor) -> tuple[list[int], Tensor, Tensor]:
        columns, turns, centres = zip(*self.angles, strict=True)
        return list(columns), like.new_tensor(turns), like.new_tensor(centres)

    def wrapped(self, observations: Tensor) -> Tensor:
        if not self.angles:
            return observations
        columns, turns, centres = self._angles(observations)
        angles = observations[..., columns]
        angles = angles - turns * ((angles - centres) / turns).round()
        return self._replaced(observations, columns, angles)

    def change(self, before: Tensor, after: Tensor) -> Tensor:
        """Between observations. An angle goes the short way round."""
        changes = after - before
        if not self.angles:
            return changes
        columns, turns, _ = self._angles(changes)
        angles = changes[..., columns]
        return self._replaced(changes, columns, angles - turns * (angles / turns).round())

    def present(self, observations: Tensor) -> Tensor:
        """A state's first columns."""
        if not self.angles:
            return observations
        columns, turns, centres = self._angles(observations)
        radians = (observations[..., columns] - centres) * (tau / turns)
        return torch.cat([self._replaced(observations, columns, radians.cos()), radians.sin()], -1)

    def observations(self, states: Tensor) -> Tensor:
        if not self.angles:
            return states[..., : self.observation_size]
        columns, turns, centres = self._angles(states)
        radians = states[..., self.observation_size : self.present_size].atan2(states[..., columns])
        return self._replaced(states, columns, radians * (turns / tau) + centres)

    def with_inputs(self, observations: Tensor, values: Tensor) -> Tensor:
        if not self.inputs:
            return observations
        values = values.expand(*observations.shape[:-1], -1)
        return self._replaced(observations, list(self.inputs), values)

    def inputs_of(self, states: Tensor) -> Tensor:
        return self.observations(states)[..., list(self.inputs)]

    def of_steps(self, observations: Tensor, actions: Tensor) -> Tensor:
        """From (N, steps + 1, O) and (N, steps, A), both newest first."""
        changes = self.change(observations[:, 1:], observations[:, :-1])[..., self.predicted]
        past = torch.cat([changes, actions], -1).flatten(1)
        return torch.cat([self.present(observations[:, 0]), past], -1)

    def assumed_actions(self, observations: Tensor) -> Tensor:
        """Where the true ones are not known: roughly what the logs did there."""
        fit = observations.new_tensor(self.earlier_action)
        return self.present(observations) @ fit[:-1] + fit[-1]

    def first(self, observations: Tensor, actions: Tensor | None = None) -> Tensor:
        """At an episode's start, as if the system had been at rest under these actions."""
        present = self.present(observations)
        if not self.steps:
            return present
        actions = self.assumed_actions(observations) if actions is None else actions
        still = torch.zeros_like(observations[..., self.predicted])
        return torch.cat([present, *[still, actions] * self.steps], -1)

    def after(self, states: Tensor, actions: Tensor, observations: Tensor) -> Tensor:
        """One step later, when these actions have led to these observations."""
        present = self.present(observations)
        if not self.steps:
            return present
        changes = self.change(self.observations(states), observations)[..., self.predicted]
        older = states[..., self.present_size : self.state_size - self.step_size]
        return torch.cat([present, changes, actions, older], -1)

    def limited(self, states: Tensor, actions: Tensor) -> Tensor:
        """As near to these actions as the rate limit allows."""
        if not self.max_change:
            return actions
        last = states[..., self.motion_size : self.motion_size + self.action_size]
        most = actions.new_tensor(self.max_change)
        return actions.maximum(last - most).minimum(last + most)
