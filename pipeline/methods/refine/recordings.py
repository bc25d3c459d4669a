"""From recordings of trials to the steps that a round learns from."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...core.errors import UnderstudyError
from ...core.task import Task
from ...core.types import Transitions
from ...datasets.episodes import Episodes
from ...datasets.join import align
from ...datasets.outliers import without_outliers
from ...datasets.prepare import encode_and_fit, gather
from ...datasets.states import with_past, wrap_angles
from ...nets.actor import Actor

_CUT_SHORT = 0.9  # of the time limit
_SAME_ACTIONS = 0.03  # the median gap, where the bounds are -1 and 1


def _fell(episodes: Episodes, task: Task) -> np.ndarray:
    """(E,) bool. Where no file says why episodes ended, a short one counts as a fall."""
    last = episodes.last_rows
    ended = task.terminated(torch.from_numpy(episodes.next_observations(last))).numpy()
    fell: np.ndarray = episodes.terminated[last] | ended
    if episodes.terminated.any() or not (task.healthy or task.ends):
        return fell
    is_short = episodes.lengths < _CUT_SHORT * task.horizon
    return np.asarray(fell | (is_short & (True if episodes.partial is None else ~episodes.partial)))


def trial_steps(recorded: Episodes, task: Task) -> list[Transitions]:
    """Each episode in the task's states. Rewards are left behind."""
    if not recorded.actions.size:
        raise UnderstudyError("'actions' is missing; a trial must record what the policy commanded")
    names = dict(task.observation_parts), dict(task.action_parts)
    align(
        recorded, replace(recorded, observation_parts=names[0], action_parts=names[1]), "the logs"
    )
    episodes, window = encode_and_fit(without_outliers(recorded), task), task.state_layout
    wrap_angles(episodes, window)
    found = []
    for start, length, fell in zip(
        episodes.starts, episodes.lengths, _fell(episodes, task), strict=True
    ):
        rows = np.arange(start, start + length)
        if len(rows := with_past(episodes, rows[episodes.has_successor[rows]], window.steps)):
            steps, is_last = (
                gather(Transitions, episodes, rows, task.window),
                torch.arange(len(rows)) == len(rows) - 1,
            )
            found.append(
                replace(steps, terminated=is_last & bool(fell), truncated=is_last & (not fell))
            )
    if not found:
        raise UnderstudyError(
            f"no episode has the {window.steps + 2} consecutive rows that a step needs"
        )
    return found


def _is_same(first: Transitions, second: Transitions) -> bool:
    """Another format may round the numbers, or lack the last observation."""
    rows = min(len(first), len(second))
    return abs(len(first) - len(second)) <= 1 and all(
        torch.allclose(a[:rows], b[:rows], rtol=1e-3, atol=1e-4)
        for a, b in ((first.observations, second.observations), (first.actions, second.actions))
    )


def only_new(episodes: list[Transitions], known: list[Transitions]) -> list[Transitions]:
    new: list[Transitions] = []
    for episode in episodes:
        new += [] if any(_is_same(episode, other) for other in (*known, *new)) else [episode]
    return new


def _replayed(policy: Actor, episode: Transitions) -> Tensor:
    """What it would have commanded at each step, had it commanded what was recorded before."""
    if not policy.memory:
        return policy.act(episode.observations)[0]
    own, commands = episode.actions.new_zeros(policy.memory), []
    for state in policy.window.earlier_states(episode.observations[0]):
        own = policy.respond(state, own)[1]
    for state, action in zip(episode.observations, episode.actions, strict=True):
        command, own = policy.respond(state, own)
        own = policy.with_last_action(action, action.new_ones(1), own)
        commands.append(command)
    return torch.stack(commands)


@torch.no_grad()
def policy_behind(episode: Transitions, policies: Mapping[str, Actor], task: Task) -> str | None:
    """The one that gives the recorded actions. So recordings need no names or folders."""

    def gap(name: str) -> float:
        policy, states = policies[name], episode.observations
        actions = task.state_layout.limited(states, _replayed(policy, episode))
        gaps = (policy.to_units(actions) - policy.to_units(episode.actions)).abs().mean(-1)
        # The mean tells apart two that agree in most steps, as at a bound or in a choice.
        return float(gaps.mean()) if gaps.median() < _SAME_ACTIONS else math.inf

    gaps = {name: gap(name) for name in policies}
    best = min(gaps, key=gaps.__getitem__)
    return best if gaps[best] < 3 * _SAME_ACTIONS else None
