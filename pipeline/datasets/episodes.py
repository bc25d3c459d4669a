"""Recorded episodes in one layout, whatever file they came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core.names import column_names

# Understudy marks its own HDF5 files with these.
HDF5_VERSION, EPISODES_FORMAT = 1, "understudy.episodes"
# One column of whole numbers is taken for discrete actions, if they span no more than this.
MAX_GUESSED_CHOICES = 64
Array = NDArray[Any]
Parts = dict[str, int]  # It gives the width of each key of a dict or table, in column order.
# A source gives a column's values for some rows, so that a large selection is never copied whole.
ColumnSource = Callable[[slice], Array]
_BLOCK_ROWS = 2**16
_PER_EPISODE = ("whole", "final_observations")
_PER_STEP = (
    *("observations", "actions", "has_successor", "terminated", "rewards", "stored_successors"),
    *("times", "stamps", "is_open_loop", "file_rows"),
)


def blocks(rows: int) -> Iterator[slice]:
    """Yield slices that bound the size of temporary arrays."""
    return (slice(start, min(start + _BLOCK_ROWS, rows)) for start in range(0, rows, _BLOCK_ROWS))


@dataclass(frozen=True)
class Episodes:
    """It holds N steps in E episodes, one after another. `assembly.columns.assemble` builds one."""

    layout: str
    observations: Array  # (N, O). It is float64 only if float32 would blur a column.
    actions: Array  # (N, A) float32. A is 0 if the file has no actions.
    has_successor: Array  # (N,) bool. It can be false only on an episode's last step.
    terminated: Array  # (N,) bool
    lengths: Array  # (E,) int
    whole: Array  # (E,) bool. The file has this episode from its start to its end.
    rewards: Array | None = None  # (N,) float64. They are NaN in a joined file that has none.
    stored_successors: Array | None = None  # (N, O). Without them, the next row is the successor.
    final_observations: Array | None = None  # (E, O). They follow each episode's last step.
    observation_parts: Parts = field(default_factory=dict)
    action_parts: Parts = field(default_factory=dict)
    image_shape: tuple[int, ...] = ()  # It is (height, width, channels) if the rows are pictures.
    env_id: str | None = None
    warnings: list[str] = field(default_factory=list)
    # These three last only until a file's rows are chosen and put on one period.
    times: Array | None = None  # (N,) seconds
    origin: Any = None  # `times` count from this `timing.clock.Origin`.
    marks: dict[str, Array] = field(default_factory=dict)  # Conditions may read these columns.
    period: float | None = None  # This is the length of a step, in seconds.
    jitter: float | None = None  # This is the std of the recorded steps' lengths, in seconds.
    stamps: Array | None = None  # (N,) seconds. They only serve to name a place in a file.
    files: tuple[str, ...] = ()  # Messages call the joined pieces by these names.
    file_rows: Array | None = None  # (N, 2). It gives each row's place in `files`, and its step.
    # (N,) bool. No controller followed such a step's set-points, which come from other runs.
    is_open_loop: Array | None = None

    def __len__(self) -> int:
        return len(self.observations)

    @cached_property
    def last_rows(self) -> Array:
        return np.asarray(np.cumsum(self.lengths) - 1)

    @property
    def starts(self) -> Array:
        return np.asarray(self.last_rows + 1 - self.lengths)

    @cached_property
    def ages(self) -> Array:
        """Count the steps that come before each row in its own episode."""
        return np.asarray(np.arange(len(self)) - np.repeat(self.starts, self.lengths))

    @property
    def widths(self) -> tuple[int, int]:
        return self.observations.shape[1], self.actions.shape[1]

    @property
    def names(self) -> tuple[list[str], list[str]]:
        """Name each column of the observations, and each of the actions."""
        return (
            column_names(self.observation_parts, self.widths[0], "observation"),
            column_names(self.action_parts, self.widths[1], "action"),
        )

    @property
    def observation_arrays(self) -> dict[str, Array]:
        """Return every field that holds observations, for changes that must reach them all."""
        names = "observations", "stored_successors", "final_observations"
        return {name: x for name in names if (x := getattr(self, name)) is not None}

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

    def looks_discrete(self) -> bool:
        if self.widths[1] != 1 or any((self.actions[x] % 1).any() for x in blocks(len(self))):
            return False
        return bool(0 < np.ptp(self.actions) < MAX_GUESSED_CHOICES)

    def count_actions_outside(self, low: Array | float, high: Array | float) -> int:
        pieces = (self.actions[x] for x in blocks(len(self)))
        return sum(int(((x < low) | (x > high)).sum()) for x in pieces)

    def cut(self, after: Array, keeps_returns: bool = False) -> Self:
        """End an episode at each row where `after` is true. Its pieces are not whole."""
        last_rows = np.union1d(np.flatnonzero(after), self.last_rows)
        source = np.searchsorted(self.last_rows, last_rows)
        was_cut = np.bincount(source, after[last_rows])[source] > 0
        finals = self.final_observations
        return replace(
            self,
            lengths=np.diff(last_rows, prepend=-1),
            has_successor=self.has_successor & ~after,
            whole=self.whole[source] & (keeps_returns | ~was_cut),
            final_observations=None if finals is None else finals[source],
        )

    def only_rows(self, keep: Array) -> Self:
        """Drop the other rows, and close the gaps. `without` cuts the episodes there instead."""
        lengths = np.add.reduceat(keep, self.starts, dtype=int)
        chosen = dict.fromkeys(_PER_STEP, keep) | dict.fromkeys(_PER_EPISODE, lengths > 0)
        kept = {k: x[rows] for k, rows in chosen.items() if (x := getattr(self, k)) is not None}
        marks = {name: x[keep] for name, x in self.marks.items()}
        return replace(self, **kept, marks=marks, lengths=lengths[lengths > 0])

    def without(self, rows: Array) -> Self:
        """Leave out the rows where `rows` is true. No transition leads into or across them."""
        if not rows.any():
            return self
        before = np.append(rows[1:], False)
        before[self.last_rows] = False
        return self.cut(rows | before).only_rows(~rows)

    def returns(self, longest: int | None = None) -> Array:
        """Sum the rewards of each whole episode that has at most `longest` steps."""
        if self.rewards is None:
            return np.empty(0)
        sums = np.add.reduceat(self.rewards, self.starts)
        counted = self.whole & ~np.isnan(sums) & (self.lengths <= (longest or len(self)))
        return np.asarray(sums[counted])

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


Found = Episodes | dict[str, Episodes]  # A file may hold several runs, as a workbook's sheets do.
