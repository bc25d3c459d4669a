"""The states in which recorded episodes ended, and those in which they went on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.types import Transitions
from .episodes import Array, Episodes

_LIVING_SAMPLE = 200_000


@dataclass(frozen=True)
class Endings:
    falls: Array  # These (F, O) states ended an episode before its time limit.
    are_flagged: bool  # If the file flags no ends, short episodes count as falls.
    living: Array  # In this (L, O) sample of states, episodes went on.
    lowest: Array  # These two (O,) bounds span all states in which episodes went on.
    highest: Array
    approaches: Array  # Each of these (F, O) states came one step before a fall.

    @classmethod
    def of(cls, logs: Episodes, expert: Episodes | None = None) -> Self:
        """Collect the endings. An expert's run that is merely short does not count as a fall."""
        data_sets = [logs] if expert is None else [logs, expert]
        are_flagged = any(_fell(x, flagged=True).any() for x in data_sets)
        falls, approaches, living, lowest, highest = [], [], [], [], []
        for episodes in data_sets:
            fell = _fell(episodes, are_flagged) & (are_flagged or episodes is logs)
            rows, states = episodes.last_rows[fell], episodes.observations
            # Where the state after the last step is missing, carry the last change on.
            guessed = 2 * states[rows] - states[rows - (episodes.lengths[fell] > 1)]
            is_known = episodes.has_successor[rows]
            falls.append(np.where(is_known[:, None], episodes.next_observations(rows), guessed))
            # Otherwise the last row is the ending itself, and the step to it is the one before.
            approaches.append(states[rows - (~is_known & (episodes.lengths[fell] > 1))])
            # Some such files hold the fallen state itself as an episode's last row.
            goes_on = np.ones(len(states), bool)
            goes_on[episodes.last_rows] = episodes.has_successor[episodes.last_rows]
            lowest.append(states.min(0, where=goes_on[:, None], initial=np.inf))
            highest.append(states.max(0, where=goes_on[:, None], initial=-np.inf))
            every = len(states) // _LIVING_SAMPLE + 1
            living.append(states[::every][goes_on[::every]])
        ranges = np.min(lowest, 0), np.max(highest, 0)
        ends, alive, before = map(np.concatenate, (falls, living, approaches))
        return cls(ends, are_flagged, alive, *ranges, before)

    def only(self, kept: Array) -> Self:
        return replace(self, falls=self.falls[kept], approaches=self.approaches[kept])

    def without(self, is_success: Array) -> Self:
        """Count these endings as states in which episodes go on, since a success is no failure."""
        successes = self.falls[is_success]
        known = np.vstack([self.lowest, self.highest, successes])
        living = np.concatenate([self.living, successes])
        return replace(
            self.only(~is_success), living=living, lowest=known.min(0), highest=known.max(0)
        )

    @classmethod
    def of_steps(cls, steps: Transitions) -> Self:
        """Collect the endings from a simulator, whose flags and next observations are exact."""
        before, after, fell = (
            x.cpu().numpy() for x in (steps.observations, steps.next_observations, steps.terminated)
        )
        living = np.concatenate([before, after[~fell]])
        sample = living[:: len(living) // _LIVING_SAMPLE + 1]
        return cls(after[fell], True, sample, living.min(0), living.max(0), before[fell])


def _fell(episodes: Episodes, flagged: bool) -> Array:
    """Tell for each episode whether it fell. If several are the longest, they met a time limit."""
    is_longest = episodes.lengths == episodes.lengths.max()
    if not flagged:
        return np.asarray(episodes.whole & ~is_longest)
    met_limit = is_longest & (is_longest.sum() > 1) & (episodes.lengths > 1)
    return np.asarray(episodes.terminated[episodes.last_rows] & ~met_limit)
