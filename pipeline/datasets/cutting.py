"""Cut episodes apart, and leave rows out."""

from dataclasses import replace

import numpy as np

from .episodes import Array, Episodes

_PER_STEP = (
    *("observations", "actions", "rewards", "stored_successors"),
    *("has_successor", "terminated", "times", "stamps", "step_rewards", "is_open_loop"),
    "file_rows",
)


def cut(episodes: Episodes, after: Array, is_partial: bool) -> Episodes:
    """End an episode at each row where `after` is true. Partial pieces have no return."""
    ends = after.copy()
    ends[episodes.last_rows] = True
    last_rows = np.flatnonzero(ends)
    source, is_cut = np.searchsorted(episodes.last_rows, last_rows), after[last_rows]
    finals = episodes.final_observations
    partial = np.zeros(len(source), bool) if episodes.partial is None else episodes.partial[source]
    was_cut = np.bincount(source, is_cut)[source] > 0
    return replace(
        episodes,
        lengths=np.diff(last_rows, prepend=-1),
        has_successor=episodes.has_successor & ~after,
        final_observations=None if finals is None else finals[source],
        partial=partial | (is_partial & was_cut),
    )


def only_rows(episodes: Episodes, keep: Array) -> Episodes:
    """Drop the other rows. Of an episode that stays, the last row must be kept."""
    lengths = np.add.reduceat(keep, episodes.starts, dtype=int)
    chosen = dict.fromkeys(_PER_STEP, keep) | dict.fromkeys(
        ("final_observations", "partial"), lengths > 0
    )
    kept = {
        name: x[rows] for name, rows in chosen.items() if (x := getattr(episodes, name)) is not None
    }
    marks = {name: x[keep] for name, x in episodes.marks.items()}
    return replace(episodes, **kept, marks=marks, lengths=lengths[lengths > 0])


def leave_out(episodes: Episodes, rows: Array) -> Episodes:
    """`rows` is (N,) bool. No transition leads into these rows, or across them."""
    if not rows.any():
        return episodes
    before = np.append(rows[1:], False)
    before[episodes.last_rows] = False
    return only_rows(cut(episodes, rows | before, is_partial=True), ~rows)
