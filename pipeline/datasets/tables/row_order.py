"""Put rows in episode order by their episode ids and step counts."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...core.errors import UnderstudyError
from ..columns import Column, as_vector
from ..episodes import Array


def _by_first_appearance(ids: list[Column], rows: int) -> Array:
    codes = np.zeros(rows, np.int64)
    for name, values in ids:
        if values.shape not in ((rows,), (rows, 1)):
            raise UnderstudyError(f"'{name}' has the shape {values.shape}; expected {rows} ids")
        distinct, own = np.unique(values.reshape(-1), return_inverse=True)
        _, first, codes = np.unique(codes * len(distinct) + own, True, True)
        codes = np.argsort(np.argsort(first))[codes]
    return codes


@dataclass
class RowOrder:
    rows: Array | None = None  # the file's rows in episode order, if that is another order
    boundaries: Array | None = None  # (N,) bool: an episode ends here, by the ids or the counts
    gaps: Array | None = None  # (N,) bool: the step after this one is not in the file
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, ids: list[Column], step: Column | None, count: int) -> Self:
        order = cls()
        steps = None if step is None else as_vector(step, count)
        if ids:
            episode = _by_first_appearance(ids, count)
            rows = np.lexsort([episode] if steps is None else [steps, episode])
            if (np.diff(rows) < 0).any():
                order.rows, episode = rows, episode[rows]
                steps = None if steps is None else steps[rows]
                names = ", ".join(f"'{c.name}'" for c in (*ids, step) if c)
                order.warnings.append(f"its rows were put in episode order by {names}")
            order.boundaries = np.diff(episode, append=-1) != 0
        if step is not None and steps is not None:
            order._follow_steps(step.name, steps)
        return order

    def _follow_steps(self, name: str, steps: Array) -> None:
        advance = np.diff(steps, append=-np.inf)
        if self.boundaries is None:
            # A count that never restarts says nothing about episodes.
            self.boundaries = advance <= 0 if (advance[:-1] <= 0).any() else None
        elif len(twice := np.flatnonzero((advance == 0) & ~self.boundaries)):
            raise UnderstudyError(
                f"'{name}' is {steps[twice[0]]:g} twice in one episode. If episode ids repeat, "
                "list every column that tells episodes apart in data.columns.episode"
            )
        within = advance > 0 if self.boundaries is None else ~self.boundaries
        counts_rows = within.any() and np.median(advance[within]) == 1 and not (steps % 1).any()
        if counts_rows and (gaps := within & (advance > 1)).any():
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
