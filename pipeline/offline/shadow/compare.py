"""Set a policy and its model against new recordings."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...core.types import Transitions, thinned
from ...dynamics.ensemble import Ensemble
from ...evaluation.traces import as_given
from ...nets.actor import Actor
from ..measures import OVERALL
from ..model import feedback_of
from ..objectives.aims import Columns
from ..problem import Problem
from ..scoring import Scorer, some_episodes
from ..simulator import greedy
from .commands import Stretch, differences, mismatches, shadow_commands
from .drift import drift_in
from .evaluation import Evaluation

_EPISODES, _ROWS, _LISTED = 32, 20_000, 5
_DRAWN, _DRAWN_AROUND, _DRAWN_COLUMNS = 3, 300, 2


class Recordings(NamedTuple):
    steps: Transitions
    names: Sequence[str]  # For each episode, its file.
    times: Tensor  # For each step, the seconds or steps since that file or episode began.


class Trace(NamedTuple):
    """It shows the steps around one difference. Each panel has a title, and lines by name."""

    name: str
    times: list[float]
    span: tuple[float, float]
    panels: dict[str, dict[str, list[float]]]


def _scorecard(
    scorer: Scorer, policy: Actor, recorded: Transitions
) -> tuple[dict[str, dict[str, Any]], dict[str, float]]:
    rows = scorer.predict(greedy(policy), policy.memory, recorded)
    logged, replayed = scorer.measure(scorer.logs), {}
    if not policy.choices:  # A recorded choice cannot be corrected a little, as a replay needs.
        # The policy answers the replay's deviations. A clone may fit the recorded commands more
        # closely, but need not hold the plant: one of step tests has learned no feedback at all.
        replayed = scorer.measure(scorer.replay(recorded, feedback_of(policy)))
    for key, row in rows.items():
        row |= {"recorded": row["logged"], "replayed": replayed[key].value() if replayed else None}
        row["logged"] = logged[key].value()
    overall = {}
    if row := rows.pop(OVERALL, {}):
        overall = {x: row[x] / max(row["recorded"], 1e-9) for x in ("policy", "low", "high")}
    return {k: x for k, x in rows.items() if (x["recorded"], x["policy"]) != (None, None)}, overall


class _Places:
    """Names the stretches as the user's files have them."""

    def __init__(self, recordings: Recordings, commands: Tensor, problem: Problem):
        self._recordings, self._problem, task = recordings, problem, problem.task
        self._columns, self._ages = Columns(task), recordings.steps.steps_into_episode()
        self._numbers = (self._ages == 0).cumsum(0) - 1
        given = {"recorded": recordings.steps.actions, "policy": commands}
        self._commands = {name: as_given(x, task) for name, x in given.items()}
        self._command_names = self._columns.names[task.observation_size :]
        if task.is_discrete:
            self._command_names = [next(iter(task.action_parts), "action")]

    def described(self, stretch: Stretch) -> dict[str, Any]:
        (column, first, last), times = stretch, self._recordings.times
        return {
            "file": self._recordings.names[int(self._numbers[first])],
            "start": round(float(times[first]), 6),
            "end": round(float(times[last]) + (self._problem.task.period or 1), 6),
            "command": self._command_names[column],
            **{k: float(x[first : last + 1, column].mean()) for k, x in self._commands.items()},
        }

    def trace(self, stretch: Stretch) -> Trace:
        task, goal, columns = self._problem.task, self._problem.goal, self._columns
        rows = (self._numbers == self._numbers[stretch.first]).nonzero()[:, 0]
        first, last = stretch.first - _DRAWN_AROUND, stretch.last + _DRAWN_AROUND
        rows = rows[(rows >= first) & (rows <= last)]
        rows = rows[:: len(rows) // (4 * _DRAWN_AROUND) + 1]
        states = self._recordings.steps.observations[rows]
        values = task.centring.restored(task.state_layout.observations(states))
        aims = dict(columns.resolved(name, x, "") for name, x in (goal.track | goal.reach).items())
        panels = {}
        for column in [*(aims or task.state_layout.predicted)][:_DRAWN_COLUMNS]:
            panels[columns.names[column]] = lines = {"Measured": values[:, column].tolist()}
            if isinstance(target := aims.get(column), int):
                lines["Set-point"] = values[:, target].tolist()
            elif target is not None:
                lines["Set-point"] = [target] * len(rows)
        found = self.described(stretch)
        panels[found["command"]] = {
            name.title(): x[rows, stretch.column].tolist() for name, x in self._commands.items()
        }
        times = self._recordings.times[rows].tolist()
        return Trace(found["file"], times, (found["start"], found["end"]), panels)


@torch.no_grad()
def compare(
    recordings: Recordings, problem: Problem, model: Ensemble, policy: Actor, seed: int
) -> tuple[Evaluation, list[Trace]]:
    steps, task = recordings.steps, problem.task
    scored, scorer = some_episodes(steps, _EPISODES), Scorer(problem, model, seed)
    rows, overall = _scorecard(scorer, policy, scored)
    commands = shadow_commands(policy, steps, task)
    share, stretches = differences(commands, steps, task, problem.logs, _LISTED)
    places, unfamiliar = _Places(recordings, commands, problem), 0.0
    if task.familiarity:  # Runs of the earliest releases have none.
        present = thinned(steps, _ROWS).observations[:, : task.state_layout.present_size]
        unfamiliar = float((task.familiarity(present) < 0.5).float().mean())
    evaluation = Evaluation(
        episodes=len(recordings.names),
        steps=len(steps),
        scored_steps=len(scored),
        rows=rows,
        overall=overall,
        own_share=fmean(map(math.isfinite, mismatches(policy, commands, steps))),
        differing_share=share,
        differences=[places.described(x) for x in stretches],
        time_unit="s" if task.period else "steps",
        unfamiliar_share=unfamiliar,
        drift=drift_in(steps, problem, model),
    )
    return evaluation, [places.trace(x) for x in stretches[:_DRAWN] or [Stretch(0, 0, 0)]]
