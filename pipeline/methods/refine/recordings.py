"""Turn recordings of trials into the steps that a round learns from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ...core.errors import UnderstudyError
from ...core.task import Task
from ...core.types import Transitions
from ...datasets.config import DataConfig
from ...datasets.episodes import Array, Episodes
from ...datasets.join import align
from ...datasets.outliers import without_outliers
from ...datasets.prepare import gather
from ...datasets.spaces import encode_and_fit
from ...datasets.states import with_past, wrap_angles

CUT_SHORT = 0.9  # of the intended length


def reading_config(params: Mapping[str, Any], task: Task, columns: Mapping[str, Any]) -> DataConfig:
    """Read recordings as the logs were, at the policy's period. `columns` override the logs'."""
    config = DataConfig.model_validate(params["data"])
    changes = {"period": task.period, "columns": config.columns.model_copy(update=dict(columns))}
    return config.model_copy(update=changes | {"exclude": None, "expert_where": None})


def _fell(episodes: Episodes, task: Task) -> np.ndarray:
    """Tell which episodes failed. A short one counts if its next row would have been a failure."""
    last = episodes.last_rows
    final = torch.from_numpy(episodes.next_observations(last))
    fell: np.ndarray = episodes.terminated[last] | task.terminated(final).numpy()
    if episodes.terminated.any():
        return fell
    before = torch.from_numpy(episodes.observations[last - (episodes.lengths > 1)])
    window = task.state_layout
    is_falling = task.terminated(window.wrapped(final + window.change(before, final))).numpy()
    is_short = episodes.lengths < CUT_SHORT * task.horizon
    return np.asarray(fell | (is_falling & is_short & ~episodes.has_successor[last]))


def steps_and_rows(recorded: Episodes, task: Task) -> list[tuple[Transitions, Array]]:
    """Convert each episode to the task's states, with the rows of `recorded` behind its steps."""
    if not recorded.actions.size:
        raise UnderstudyError("'actions' is missing; a recording must hold what was commanded")
    logged = replace(
        recorded,
        observation_parts=dict(task.observation_parts),
        action_parts=dict(task.action_parts),
    )
    align(recorded, logged, "the logs")
    numbered = replace(recorded, stamps=np.arange(len(recorded)))
    episodes, window = encode_and_fit(without_outliers(numbered), task), task.state_layout
    assert episodes.stamps is not None
    wrap_angles(episodes, window)
    found = []
    for start, length, fell in zip(
        episodes.starts, episodes.lengths, _fell(episodes, task), strict=True
    ):
        rows = np.arange(start, start + length)
        if len(rows := with_past(episodes, rows[episodes.has_successor[rows]], window.steps)):
            steps = gather(Transitions, episodes, rows, task.window)
            is_last = torch.arange(len(rows)) == len(rows) - 1
            steps = replace(steps, terminated=is_last & bool(fell), truncated=is_last & (not fell))
            found.append((steps, episodes.stamps[rows]))
    if not found:
        raise UnderstudyError(
            f"no episode has the {window.steps + 2} consecutive rows that a step needs"
        )
    return found


def trial_steps(recorded: Episodes, task: Task) -> list[Transitions]:
    """Convert each episode to the task's states, without its rewards."""
    return [steps for steps, _ in steps_and_rows(recorded, task)]


def _is_same(first: Transitions, second: Transitions) -> bool:
    """Tell whether two episodes match, allowing for rounding and a missing last observation."""
    rows = min(len(first), len(second))
    return abs(len(first) - len(second)) <= 1 and all(
        torch.allclose(a[:rows], b[:rows], rtol=1e-3, atol=1e-4)
        for a, b in ((first.observations, second.observations), (first.actions, second.actions))
    )


def only_new(episodes: list[Transitions], known: list[Transitions]) -> list[Transitions]:
    """Drop the episodes that are known already, or that are given twice."""
    new: list[Transitions] = []
    for episode in episodes:
        if not any(_is_same(episode, other) for other in (*known, *new)):
            new.append(episode)
    return new
