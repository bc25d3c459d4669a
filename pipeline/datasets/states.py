"""Recorded steps as a `Window`'s states."""

import numpy as np
import torch

from ..core.window import Window
from .episodes import Array, Episodes, blocks

# After this many time constants, an average keeps less than float32 can show.
_FORGOTTEN_AFTER = 18


def with_past(episodes: Episodes, rows: Array, steps: int) -> Array:
    """Keep the rows whose episode began at least `steps` steps earlier."""
    return rows[episodes.ages[rows] >= steps] if steps else rows


def wrap_angles(episodes: Episodes, window: Window) -> None:
    """Wrap the window's angle columns in place."""
    for array in episodes.observation_arrays.values() if window.angles else ():
        for block in blocks(len(array)):
            array[block] = window.wrapped(torch.from_numpy(array[block])).numpy()


def _actions(episodes: Episodes, rows: Array, window: Window) -> torch.Tensor:
    if episodes.actions.size:
        return torch.from_numpy(episodes.actions[rows])
    return window.assumed_actions(torch.from_numpy(episodes.observations[rows]))


def _running_average(rows: Array, steps: int) -> Array:
    """Average exponentially, in passes that double their span. SciPy's is slow to import."""
    running, span = rows / steps, 1
    while span < min(len(rows), _FORGOTTEN_AFTER * steps):
        running[span:] += (1 - 1 / steps) ** span * running[:-span]
        span *= 2
    return running


def _averages(episodes: Episodes, rows: Array, window: Window) -> list[Array]:
    """Compute the running averages of `Window.first` and `Window.after` for all rows at once."""
    first = rows.min() - min(episodes.ages[rows.min()], _FORGOTTEN_AFTER * max(window.averages))
    span = np.arange(first, rows.max() + 1)
    observations = torch.from_numpy(episodes.observations[span])
    changes = window.change(observations.roll(1, 0), observations)
    newest = torch.cat([changes, _actions(episodes, span - 1, window)], 1).double().numpy()
    ages = np.minimum(episodes.ages[rows], rows - first)
    starts = rows - ages - first
    at_rest = window.first(observations[starts])[:, -newest.shape[1] :].numpy()
    found = []
    for steps in window.averages:
        # One filter runs through all episodes, and what it carries into each is then replaced.
        running = _running_average(newest, steps)
        carried = (1 - 1 / steps) ** ages[:, None] * (at_rest - running[starts])
        found.append((running[rows - first] + carried).astype(np.float32))
    return found


def states(episodes: Episodes, rows: Array, window: Window | None) -> Array:
    """Return the window's states at these rows, which must come from `with_past`."""
    if window is None:
        return np.asarray(episodes.observations[rows])
    span = rows[:, None] - np.arange(window.steps + 1)
    if not window.steps:
        return window.present(torch.from_numpy(episodes.observations[rows])).numpy()
    observations = torch.from_numpy(episodes.observations[span])
    recent = window.of_steps(observations, _actions(episodes, span[:, 1:], window)).numpy()
    if not window.averages:
        return recent
    if not len(rows):
        return np.empty((0, window.state_size), np.float32)
    return np.hstack([recent, *_averages(episodes, rows, window)])


def next_states(episodes: Episodes, rows: Array, window: Window | None) -> Array:
    successors = episodes.next_observations(rows)
    if window is None or not window.steps:
        return window.present(torch.from_numpy(successors)).numpy() if window else successors
    before = torch.from_numpy(states(episodes, rows, window))
    actions = _actions(episodes, rows, window)
    return window.after(before, actions, torch.from_numpy(successors)).numpy()
