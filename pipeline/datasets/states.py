"""Recorded steps as a `Window`'s states."""

import numpy as np
import torch

from ..core.window import Window
from .columns import blocks
from .episodes import Array, Episodes


def steps_before(episodes: Episodes, rows: Array) -> Array:
    """How many each row has in its own episode."""
    return np.asarray(rows - episodes.starts[np.searchsorted(episodes.last_rows, rows)])


def with_past(episodes: Episodes, rows: Array, steps: int) -> Array:
    """Those rows whose episode began at least so many steps earlier."""
    return rows[steps_before(episodes, rows) >= steps] if steps else rows


def wrap_angles(episodes: Episodes, window: Window) -> None:
    """In place."""
    for array in (episodes.observations, episodes.stored_successors, episodes.final_observations):
        if window.angles and array is not None:
            for block in blocks(len(array)):
                array[block] = window.wrapped(torch.from_numpy(array[block])).numpy()


def _actions(episodes: Episodes, rows: Array, window: Window) -> torch.Tensor:
    if episodes.actions.size:
        return torch.from_numpy(episodes.actions[rows])
    return window.assumed_actions(torch.from_numpy(episodes.observations[rows]))


def states(episodes: Episodes, rows: Array, window: Window | None) -> Array:
    """Of rows `with_past`."""
    if window is None:
        return np.asarray(episodes.observations[rows])
    span = rows[:, None] - np.arange(window.steps + 1)
    if not window.steps:
        return window.present(torch.from_numpy(episodes.observations[rows])).numpy()
    observations = torch.from_numpy(episodes.observations[span])
    return window.of_steps(observations, _actions(episodes, span[:, 1:], window)).numpy()


def next_states(episodes: Episodes, rows: Array, window: Window | None) -> Array:
    successors = episodes.next_observations(rows)
    if window is None or not window.steps:
        return window.present(torch.from_numpy(successors)).numpy() if window else successors
    before = torch.from_numpy(states(episodes, rows, window))
    actions = _actions(episodes, rows, window)
    return window.after(before, actions, torch.from_numpy(successors)).numpy()
