"""Put rows in episode order by their episode ids, step counts and time stamps."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core.errors import UnderstudyError
from ..episodes import Array
from ..timing.clock import Rate
from .columns import Column, as_vector

_MANY = 0.25  # This share of the rows is too large to be episodes' ends.


def _by_first_appearance(ids: list[Column], rows: int) -> Array:
    """Give each row the number of its episode, counting episodes as they first appear."""
    codes = np.zeros(rows, np.int64)
    for name, values in ids:
        if values.shape not in ((rows,), (rows, 1)):
            raise UnderstudyError(f"'{name}' has the shape {values.shape}; expected {rows} ids")
        distinct, own = np.unique(values.reshape(-1), return_inverse=True)
        _, first, codes = np.unique(codes * len(distinct) + own, True, True)
        codes = np.argsort(np.argsort(first))[codes]
    return codes


def _falls_and_rises(values: Array) -> tuple[int, int]:
    advance = np.diff(values)
    return int((advance < 0).sum()), int((advance > 0).sum())


def _is_shuffled(values: Array) -> bool:
    return min(_falls_and_rises(values)) > _MANY * len(values) > 2


def runs_one_way(values: Array) -> bool:
    return min(_falls_and_rises(values.reshape(-1))) <= _MANY * len(values)


def counts_steps(step: Column, ids: list[Column], has_clock: bool) -> bool:
    """Tell a count of steps from a temperature `T`, a recipe's `Step` or a stepper's position."""
    values = step.values.reshape(-1)
    if len(values) != len(step.values) or len(values) < 2:
        return not has_clock
    episode = _by_first_appearance(ids, len(values))
    starts_low = values.min() in (0, 1) and not (values % 1).any()
    if (has_clock or step.name == "T") and not starts_low:
        return False

    def strides(rows: Array) -> bool:
        advance = np.diff(values[rows])[np.diff(episode[rows]) == 0]
        usual = np.median(advance) if len(advance) else 1
        return bool(usual and 2 * np.isclose(advance, usual, rtol=0.1).sum() >= len(advance))

    is_even = strides(episode.argsort(kind="stable"))
    if has_clock:  # Beside a clock, a count is of use only if it shows where episodes start.
        falls = np.flatnonzero(np.diff(values) < 0) + 1
        return is_even and bool(ids or (values[falls] == values.min()).all())
    # A count that stands still is passed on, to be refused as interleaved episodes.
    only_rises = not (np.diff(values) < 0).any() and step.name != "T"
    return is_even or only_rises or strides(np.lexsort([values, episode]))


@dataclass
class RowOrder:
    rows: Array | None = None  # It lists the rows in episode order, if the file has another.
    boundaries: Array | None = None  # (N,) bool. By the ids or the counts, an episode ends here.
    gaps: Array | None = None  # (N,) bool. The step after this one is not in the file.
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, ids: list[Column], step: Column | None, count: int, clock: Column | None = None
    ) -> Self:
        order, rows, key = cls(), np.arange(count), step or clock
        values = np.zeros(count) if key is None else as_vector(key, count)
        falls, rises = _falls_and_rises(values)
        if falls > 3 * rises:  # The newest row comes first.
            rows = rows[::-1]
        episode = _by_first_appearance(
            [Column(name, x[rows] if len(x) == count else x) for name, x in ids], count
        )
        if ids:
            within = np.lexsort([episode] if step is None else [values[rows], episode])
            rows, episode = rows[within], episode[within]
            order.boundaries = np.diff(episode, append=-1) != 0
        # A clock that restarts has equal stamps, and sorting by it would mix episodes.
        if not step and _is_shuffled(values[rows]) and (ids or len(np.unique(values)) == count):
            rows = rows[np.lexsort([values[rows], episode])]
        if (np.diff(rows) < 0).any():
            names = ", ".join(f"'{c.name}'" for c in (*ids, key) if c)
            order.rows = rows
            order.warnings.append(f"its rows were put in episode order by {names}")
        if step is not None:
            order._follow_steps(step.name, values[rows])
        return order

    def _follow_steps(self, name: str, steps: Array) -> None:
        """Find where the count restarts, and where it skips."""
        advance = np.diff(steps, append=-np.inf)
        is_scattered = self.boundaries is None and _is_shuffled(steps)
        if self.boundaries is None:
            if (advance == 0).mean() > _MANY and (advance > 0).any():
                raise UnderstudyError(
                    f"'{name}' repeats from row to row, as if episodes were interleaved. Add a "
                    "column that tells them apart, and name it `episode` or in "
                    "data.columns.episode. If it counts no steps, set data.columns.step to false"
                )
            # A count that never restarts says nothing about episodes.
            self.boundaries = advance <= 0 if (advance[:-1] <= 0).any() else None
        elif len(twice := np.flatnonzero((advance == 0) & ~self.boundaries)):
            raise UnderstudyError(
                f"'{name}' is {steps[twice[0]]:g} twice in one episode. If episode ids repeat, "
                "list every column that tells episodes apart in data.columns.episode"
            )
        within = advance > 0 if self.boundaries is None else ~self.boundaries
        counts_rows = within.any() and np.median(advance[within]) == 1 and not (steps % 1).any()
        # A count may also go up by 50 or by 0.05 in a step.
        rate = None if counts_rows or is_scattered else Rate.of(advance[within])
        if (gaps := within & (advance > (rate.longest if rate else 1))).any():
            self.gaps = gaps
            self.warnings.append(
                f"'{name}' skips steps in {gaps.sum()} places; episodes are cut there, "
                "and their returns are not counted"
            )

    def apply(self, column: Column | None) -> Column | None:
        if column is None or self.rows is None or len(column.values) != len(self.rows):
            return column
        return Column(column.name, column.values[self.rows])

    def with_boundaries(self, flagged: Array, time_limits_are_flagged: bool) -> Array:
        if self.boundaries is None:
            return flagged
        ends: Array = flagged | self.boundaries
        # Where every other episode ends with a flag, a last one without is unfinished.
        if time_limits_are_flagged and flagged.any() and flagged[:-1][self.boundaries[:-1]].all():
            ends[-1] = flagged[-1]
        return ends
