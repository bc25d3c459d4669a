"""Recorded episodes in one layout, whatever file they came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Understudy marks its own HDF5 files with these.
HDF5_VERSION, EPISODES_FORMAT = 1, "understudy.episodes"
Array = NDArray[Any]
Parts = dict[str, int]  # It gives the width of each key of a dict or table, in column order.
# A source gives a column's values for some rows, so that a large selection is never copied whole.
ColumnSource = Callable[[slice], Array]
_BLOCK_ROWS = 2**16


def blocks(rows: int) -> Iterator[slice]:
    """Yield slices that bound the size of temporary arrays."""
    return (slice(start, min(start + _BLOCK_ROWS, rows)) for start in range(0, rows, _BLOCK_ROWS))


@dataclass(frozen=True)
class Episodes:
    """It holds N steps, episode after episode. `columns.assemble` builds and checks one."""

    layout: str
    observations: Array  # (N, O). It is float64 only if float32 would blur a column.
    actions: Array  # (N, A) float32. A is 0 if the file has no actions.
    rewards: Array | None  # (N,) float64
    stored_successors: Array | None  # (N, O). Without them, the next row is the successor.
    has_successor: Array  # (N,) bool. It can be false only on an episode's last step.
    terminated: Array  # (N,) bool
    lengths: Array  # (E,) int
    last_is_finished: bool  # It is false when the file stops in mid-episode.
    env_id: str | None = None
    warnings: list[str] = field(default_factory=list)
    final_observations: Array | None = None  # (E, O). They follow each episode's last step.
    partial: Array | None = None  # (E,) bool. Such an episode lacks steps or rewards.
    observation_parts: Parts = field(default_factory=dict)
    action_parts: Parts = field(default_factory=dict)
    image_shape: tuple[int, ...] = ()  # It is (height, width, channels) if the rows are pictures.
    # These (N,) rewards are kept even if the rows are out of order, and so sum to no return.
    step_rewards: Array | None = None
    times: Array | None = None  # (N,) seconds. `on_one_period` replaces them by the next three.
    period: float | None = None  # This is the length of a step, in seconds.
    stamps: Array | None = None  # (N,) seconds. They only serve to name a place in a file.
    jitter: float | None = None  # This is the std of the recorded steps' lengths, in seconds.
    # (N,) bool. No controller followed such a step's set-points, which come from other runs.
    is_open_loop: Array | None = None
    # A condition may choose rows by these columns. They are dropped once it has done so.
    marks: dict[str, Array] = field(default_factory=dict)
    origin: Any = None  # `times` count from this `timing.clock.Origin`.
    files: tuple[str, ...] = ()  # Messages call the joined pieces by these names.
    # (N, 2). It gives each row's place in `files`, and its step there.
    file_rows: Array | None = None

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
        """Tell for each episode whether the file has it from its start to its end."""
        whole = np.ones(len(self.lengths), bool) if self.partial is None else ~self.partial
        whole[-1] &= self.last_is_finished
        return whole

    def next_observations(self, rows: Array) -> Array:
        """Return the rows' successors, which are meaningful only where `has_successor` is true."""
        if self.stored_successors is not None:
            return np.take(self.stored_successors, rows, axis=0)
        episode = np.searchsorted(self.last_rows, rows)
        is_last = self.last_rows[episode] == rows
        successors = np.take(self.observations, rows + ~is_last, axis=0)
        if self.final_observations is not None:
            successors[is_last] = self.final_observations[episode[is_last]]
        return np.asarray(successors)

    def returns(self, longest: int | None = None) -> Array:
        """Sum the rewards of each whole episode that has at most `longest` steps."""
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
