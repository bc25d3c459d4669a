"""Recorded episodes in one layout, whatever file they came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Parts = dict[str, int]  # the keys of a dict or table, in the order of their columns, with widths
# Gives a column's values for some rows, so that a large selection is never copied whole.
ColumnSource = Callable[[slice], Array]


@dataclass(frozen=True)
class Episodes:
    """N steps, episode after episode. `columns.assemble` builds and checks one."""

    layout: str
    observations: Array  # (N, O) float32, or float64 if float32 would blur a column
    actions: Array  # (N, A) float32; A is 0 if the file has none
    rewards: Array | None  # (N,) float64
    stored_successors: Array | None  # (N, O); without them, the next row serves within an episode
    has_successor: Array  # (N,) bool; false only on an episode's last step
    terminated: Array  # (N,) bool
    lengths: Array  # (E,) int
    last_is_finished: bool  # false when the file stops in mid-episode
    env_id: str | None = None
    warnings: list[str] = field(default_factory=list)
    final_observations: Array | None = None  # (E, O): what follows each episode's last step
    partial: Array | None = None  # (E,) bool: steps or rewards are missing, so it has no return
    observation_parts: Parts = field(default_factory=dict)
    action_parts: Parts = field(default_factory=dict)
    image_shape: tuple[int, ...] = ()  # (height, width, channels), if a row is a picture's pixels
    # (N,): `rewards`, if every step has its own; also where they sum to no return.
    step_rewards: Array | None = None
    times: Array | None = None  # (N,) seconds, until `timing.on_one_period` has used them
    period: float | None = None  # seconds from one step to the next, after that
    stamps: Array | None = None  # (N,): the times after that, which only name a place in one file
    jitter: float | None = None  # the std of that in the recording, in seconds
    # (N,) bool: no controller followed this step's set-points, which come from other runs.
    is_open_loop: Array | None = None
    # Columns by which a condition may choose rows, until `stretches.chosen_rows` has done so.
    marks: dict[str, Array] = field(default_factory=dict)
    origin: Any = None  # the `timing.clock.Origin` from which `times` count
    files: tuple[str, ...] = ()  # what messages call the pieces that were joined
    file_rows: Array | None = None  # (N, 2): each row's place among those, and within its own

    def __len__(self) -> int:
        return len(self.observations)

    @property
    def starts(self) -> Array:
        starts: Array = np.cumsum(self.lengths) - self.lengths
        return starts

    @cached_property
    def last_rows(self) -> Array:
        return np.asarray(np.cumsum(self.lengths) - 1)

    @property
    def widths(self) -> tuple[int, int]:
        return self.observations.shape[1], self.actions.shape[1]

    @property
    def whole(self) -> Array:
        """(E,) bool: the episode is in the file from its start to its end."""
        whole = np.ones(len(self.lengths), bool) if self.partial is None else ~self.partial
        whole[-1] &= self.last_is_finished
        return whole

    def next_observations(self, rows: Array) -> Array:
        """Meaningful only where `has_successor`."""
        if self.stored_successors is not None:
            return np.take(self.stored_successors, rows, axis=0)
        episode = np.searchsorted(self.last_rows, rows)
        is_last = self.last_rows[episode] == rows
        successors = np.take(self.observations, rows + ~is_last, axis=0)
        if self.final_observations is not None:
            successors[is_last] = self.final_observations[episode[is_last]]
        return np.asarray(successors)

    def returns(self, longest: int | None = None) -> Array:
        """Of the finished episodes with at most `longest` steps. Empty without rewards."""
        if self.rewards is None:
            return np.empty(0)
        counted = self.whole & (self.lengths <= (longest or len(self)))
        return np.asarray(np.add.reduceat(self.rewards, self.starts)[counted])

    def mean_return(self, longest: int | None = None) -> float | None:
        returns = self.returns(longest)
        return float(returns.mean()) if len(returns) else None

    def summary(self, longest: int | None = None) -> dict[str, Any]:
        return {
            "format": self.layout,
            "env_id": self.env_id,
            "episodes": len(self.lengths),
            "steps": len(self),
            "transitions": int(self.has_successor.sum()),
            "mean_return": self.mean_return(longest),
            "period": self.period,
            "jitter": self.jitter,
            "warnings": self.warnings,
        }
