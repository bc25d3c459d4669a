"""Choose episodes' rows, and write what the learning stages read."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch

from ..core.errors import UnderstudyError
from ..core.types import Demonstrations, Rewards, Transitions
from ..core.window import Window
from .config import DataConfig
from .episodes import Array, ColumnSource, Episodes
from .states import next_states, states, with_past
from .store import B, write_batch

MIN_OFFLINE_TRANSITIONS = 10


def without_actions(episodes: Episodes) -> Episodes:
    return replace(episodes, actions=episodes.actions[:, :0], action_parts={})


def with_successors(episodes: Episodes, rows: Array) -> Array:
    if len(kept := rows[episodes.has_successor[rows]]) < 2:
        raise UnderstudyError(
            "inferring actions needs at least 2 steps with a next observation, "
            f"and it has {len(kept)}"
        )
    return np.asarray(kept)


def spread_rows(rows: Array, most: int) -> Array:
    return rows[:: len(rows) // (most + 1) + 1]


def draw_expert_rows(
    episodes: Episodes,
    config: DataConfig,
    rng: np.random.Generator,
    history: int = 0,
    skipped: Array | None = None,
) -> Array:
    rows = np.arange(len(episodes))
    usable = with_past(episodes, rows if skipped is None else rows[~skipped], history)
    if config.labelling.enabled:
        usable = with_successors(episodes, usable)
    if config.expert_trajectories is None:
        key, wanted, available = "expert_samples", config.expert_samples or len(usable), len(usable)
        # They are a prefix of one permutation, so that a larger subset contains every smaller one.
        rows = np.sort(rng.permutation(usable)[:wanted])
    else:
        key, wanted = "expert_trajectories", config.expert_trajectories
        available = len(episodes.lengths)
        rows = usable[usable < episodes.lengths[:wanted].sum()]
    if len(rows) < 2:
        raise UnderstudyError(f"at least 2 expert steps are needed, and it has {len(rows)}")
    if wanted > available:
        episodes.warnings.append(f"data.{key} is {wanted}; all {available} that it has are used")
    return rows


def subsample_episodes(
    episodes: Episodes, count: int | None, every: int, rng: np.random.Generator
) -> Array:
    """Draw `count` episodes, and take one row in `every` from each, at a random offset."""
    available = len(episodes.lengths)
    if count and count > available:
        episodes.warnings.append(
            f"{count} trajectories are asked for; all its {available} are used"
        )
    chosen = np.sort(rng.permutation(available)[:count])
    spans = zip(episodes.starts[chosen], episodes.lengths[chosen], strict=True)
    rows = np.concatenate(
        [np.arange(start + rng.integers(min(every, n)), start + n, every) for start, n in spans]
    )
    if len(rows) < 2:
        raise UnderstudyError("at least 2 expert steps are needed, and 1 is drawn")
    return rows


def split_holdout(
    episodes: Episodes, share: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Split the rows for training and holdout. If there are several episodes, none is in both."""
    usable = episodes.has_successor
    if (total := int(usable.sum())) < MIN_OFFLINE_TRANSITIONS:
        raise UnderstudyError(
            f"it has {total} transitions (steps with a next observation), "
            f"and a dynamics model needs at least {MIN_OFFLINE_TRANSITIONS}"
        )
    sizes = np.add.reduceat(usable, episodes.starts, dtype=np.int64)
    # An episode with most of the data is needed for training.
    order = rng.permutation(np.flatnonzero((sizes > 0) & (sizes <= total / 2)))
    if len(order):
        count = max(1, np.searchsorted(np.cumsum(sizes[order]), share * total, side="right"))
        held = np.repeat(np.isin(np.arange(len(sizes)), order[:count]), episodes.lengths)
    else:
        episodes.warnings.append("it has one episode, so the holdout is that episode's end")
        held = np.cumsum(usable) > total - max(1, round(share * total))
    return np.flatnonzero(usable & ~held), np.flatnonzero(usable & held)


def column_sources(
    episodes: Episodes, rows: Array, window: Window | None = None
) -> dict[str, ColumnSource]:
    """Give the rows' columns. A row is truncated if the next one does not continue it."""
    stops = np.zeros(len(episodes), bool)
    stops[episodes.last_rows] = True
    stops = stops[rows] | (np.diff(rows, append=-1) != 1)
    return {
        "observations": lambda block: states(episodes, rows[block], window),
        "actions": lambda block: episodes.actions[rows[block]],
        "next_observations": lambda block: next_states(episodes, rows[block], window),
        "has_successor": lambda block: episodes.has_successor[rows[block]],
        "terminated": lambda block: episodes.terminated[rows[block]],
        "truncated": lambda block: stops[block] & ~episodes.terminated[rows[block]],
    }


def gather(kind: type[B], episodes: Episodes, rows: Array, window: Window | None = None) -> B:
    sources = column_sources(episodes, rows, window)
    return kind(*(torch.from_numpy(sources[field.name](slice(None))) for field in fields(kind)))


def write_transitions(
    path: Path, episodes: Episodes, rows: Array, window: Window | None = None
) -> None:
    write_batch(path, Transitions, column_sources(episodes, rows, window), len(rows))


def write_rewards(path: Path, episodes: Episodes, rows: Array) -> None:
    """Write the rows' rewards, or no column at all if some file has none."""
    column = np.empty((len(episodes), 0))
    if episodes.rewards is not None and not np.isnan(episodes.rewards).any():
        column = episodes.rewards[:, None]
    write_batch(path, Rewards, {"rewards": lambda x: column[rows[x]].astype(np.float32)}, len(rows))


def write_demonstrations(
    path: Path, episodes: Episodes, rows: Array, window: Window | None = None
) -> None:
    write_batch(path, Demonstrations, column_sources(episodes, rows, window), len(rows))


def opening_rows(episodes: Episodes, count: int = 2, steps: int = 200) -> Array:
    """Return the first rows of the longest episodes."""
    longest = np.sort(np.argsort(-episodes.lengths, kind="stable")[:count])
    spans = zip(episodes.starts[longest], episodes.lengths[longest], strict=True)
    return np.concatenate([np.arange(start, start + min(n, steps)) for start, n in spans])
