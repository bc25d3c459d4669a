"""What a check finds, and the steps and names that all checks share."""

from typing import NamedTuple

import numpy as np

from ..datasets.episodes import Array, Episodes

_CELLS, _MOST_ROWS, _ROWS_PER_INPUT = 400_000, 20_000, 10


class Finding(NamedTuple):
    text: str
    stops: bool = False  # Training would give a wrong policy.


def names_of(episodes: Episodes) -> tuple[list[str], list[str]]:
    """Name the observations and the commands as messages show them."""
    observations, actions = episodes.names
    return [f"`{x}`" for x in observations], [f"`{x}`" for x in actions]


def duration(episodes: Episodes, steps: int) -> str:
    return f"{steps * episodes.period:,.6g} s" if episodes.period else f"{steps:,} steps"


def place(episodes: Episodes, row: int) -> str:
    if episodes.file_rows is None:
        episode = np.searchsorted(episodes.last_rows, row)
        return f"{duration(episodes, episodes.ages[row])} into episode {episode + 1}"
    file, steps = episodes.file_rows[row]
    return f"{duration(episodes, steps)} into {episodes.files[file]}"


def rows_with_past(episodes: Episodes, steps: int) -> Array:
    """Sample the rows that have so many steps before them. Wide data gets fewer, to stay quick."""
    rows = np.flatnonzero(episodes.ages >= steps)
    most = min(_MOST_ROWS, _CELLS // sum(episodes.widths))
    return rows[:: len(rows) // most + 1]


class Regression:
    """A least-squares fit with a constant. It `is_sound` if it has enough rows for its inputs."""

    def __init__(self, inputs: list[Array], targets: Array):
        rows, targets = np.hstack(inputs, dtype=float), targets.astype(float)
        self.is_sound = len(rows) >= _ROWS_PER_INPUT * (rows.shape[1] + 1)
        self._centre, self._mean = rows.mean(0), targets.mean(0)
        scale = np.where((spread := rows.std(0)) > 0, spread, np.inf)
        rows = (rows - self._centre) / scale
        gram = rows.T @ rows + 1e-12 * len(rows) * np.eye(len(scale))
        self.weights = np.linalg.solve(gram, rows.T @ (targets - self._mean)) / scale[:, None]
        self.residuals = self.misses(inputs, targets)
        self.variances = self.residuals.var(0)

    def misses(self, inputs: list[Array], targets: Array) -> Array:
        rows = np.hstack(inputs, dtype=float) - self._centre
        return np.asarray(targets - self._mean - rows @ self.weights)
