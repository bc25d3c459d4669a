"""What the run's page draws. It is measured here, so that editing the page reruns no model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...core.files import write_record
from ...core.types import Demonstrations, Transitions, thinned
from ...datasets.store import read_batch
from ...evaluation.traces import Chart, histograms, listed, points, signal_names, signal_values
from ...nets.actor import Actor
from ...offline.measures import OVERALL
from ...offline.model import feedback_of
from ...offline.objectives.aims import Columns
from ...offline.problem import Problem
from ...offline.scoring import Scorer, some_episodes
from ...offline.simulator import Respond
from ...project import layout
from ..stage import Stage

# These bound the time that drawing takes.
_MEASUREMENTS, _COMMANDS, _FURTHER_ROWS, _REPLAYED, _HISTOGRAMS = 8, 3, 4, 6, 8
_SHORTEST_RUN, _ROWS = 10, 20_000


class _Tracer:
    """Chooses the signals that are worth showing, and cuts them out of episodes."""

    def __init__(self, problem: Problem, played: Transitions):
        self._task, self._goal = task, goal = problem.task, problem.goal
        self.names, columns = signal_names(task), Columns(task)
        self._targets = dict(
            columns.resolved(name, aim, "") for name, aim in (goal.reach | goal.track).items()
        )
        self._limits = {columns.find(k, "", with_actions=True): x for k, x in goal.within.items()}
        amounts = (columns.find(x, "", with_actions=True) for x in goal.minimise | goal.maximise)
        named = dict.fromkeys([*self._targets, *self._limits, *amounts])
        self.aimed = [x for x in named if x < len(self.names)][:_MEASUREMENTS]
        hidden = {*named, *problem.aims.set_points}
        others = [x for x in range(task.observation_size) if x not in hidden]
        self._given = {*task.state_layout.inputs, *problem.aims.set_points}
        self._samples = {"logs": self._values(thinned(problem.logs, _ROWS))}
        self._samples |= {"expert": self._values(problem.expert)} if problem.expert else {}
        self._samples["policy"] = self._values(played)
        if len(self.aimed) + len(others) > _MEASUREMENTS:
            logs, ours = self._samples["logs"], self._samples["policy"]
            shifts = ((ours.mean(0) - logs.mean(0)).abs() / logs.std(0)).nan_to_num(posinf=0)
            others.sort(key=lambda x: -float(shifts[x]))
        self.measurements = [*self.aimed, *others][:_MEASUREMENTS]
        commands = range(task.observation_size, len(self.names))
        self.commands = [x for x in commands if x not in named][:_COMMANDS]
        shown = {*self.measurements, *self.commands, *problem.aims.set_points}
        self.shows_all = len(shown) == len(self.names)

    def _values(self, steps: Transitions | Demonstrations) -> Tensor:
        return signal_values(self._task, steps.observations, steps.actions)

    def _whole(self, episode: Transitions) -> Tensor:
        """Return an episode's values with its last state, since a failure shows only there."""
        last = signal_values(self._task, episode.next_observations[-1:], episode.actions[-1:])
        return torch.cat([self._values(episode), last])

    def _row(self, column: int, tables: Sequence[Tensor]) -> list[dict[str, Any]]:
        def signal(place: int, kind: str) -> dict[str, Any]:
            values = [listed(x[:, place]) for x in tables]
            return {"name": self.names[place], "kind": kind, "values": values}

        def level(value: float, kind: str) -> dict[str, Any]:
            values = [[value] * len(x) for x in tables]
            return {"name": f"{kind} {value:.12g}", "kind": kind, "values": values}

        row = [signal(column, "measurement" if column < self._task.observation_size else "command")]
        if (target := self._targets.get(column)) is not None:
            kind = "set-point"
            row.append(signal(target, kind) if isinstance(target, int) else level(target, kind))
        if limits := self._limits.get(column):
            row += [level(x, "limit") for x in (limits.low, limits.high) if x is not None]
        return row

    def pair(
        self, episodes: Sequence[Transitions], columns: Sequence[int], scorer: Scorer
    ) -> dict[str, Any]:
        tables, endings = [self._whole(x) for x in episodes], []
        for figures in map(scorer.measure, episodes):
            words = {"failures": "it fails", "successes": "it succeeds"}
            found = (x for key, x in words.items() if key in figures and figures[key].value())
            endings.append(next(found, ""))
        return {"rows": [self._row(x, tables) for x in columns], "endings": endings}

    def replay(self, recorded: Transitions, replays: Sequence[Transitions]) -> list[Chart]:
        """Chart the aims' columns, and then those that the model misses most."""
        real, imagined = self._whole(recorded), [self._whole(x) for x in replays]
        misses = torch.cat([x - real[: len(x)] for x in imagined]).abs().mean(0)
        misses = (misses / real.std(0)).nan_to_num(posinf=0)
        others = [x for x in range(self._task.observation_size) if x not in self._given]
        columns = dict.fromkeys([*self.aimed, *sorted(others, key=lambda x: -float(misses[x]))])
        lines = [("logs", real), *(("model", x) for x in imagined)]
        return [
            {
                "name": self.names[column],
                "lines": [(k, points(torch.arange(len(x)), x[:, column])) for k, x in lines],
            }
            for column in list(columns)[:_REPLAYED]
        ]

    def histograms(self, columns: range) -> list[Chart]:
        """Chart the columns in which the policy most often leaves the logs' range."""
        logs, ours = self._samples["logs"], self._samples["policy"]
        beyond = (ours != ours.clamp(*logs.aminmax(dim=0))).double().mean(0)
        shown = sorted(sorted(columns, key=lambda x: -float(beyond[x]))[:_HISTOGRAMS])
        samples = {k: x[:, shown] for k, x in self._samples.items() if x.shape[1] > shown[-1]}
        return histograms([self.names[x] for x in shown], samples)


def _ranked(
    scorer: Scorer, recorded: Transitions, played: Transitions
) -> list[tuple[Transitions, Transitions]]:
    """Pair each of the policy's episodes with its recording, the policy's best first."""
    figures, theirs, ours = scorer.measure(played), recorded.episodes(), played.episodes()
    failed = figures["failures"].totals.tolist()
    costs = [-float(len(x)) for x in ours]
    if overall := figures.get(OVERALL):
        costs = (overall.totals / overall.counts).tolist()
    order = sorted(range(len(ours)), key=lambda x: (failed[x], costs[x]))
    return [(theirs[x % len(theirs)], ours[x]) for x in order]


def _expert_runs(stage: Stage, scorer: Scorer) -> Transitions | None:
    """Return the expert's runs, or their openings if only isolated steps were kept."""
    if scorer.expert or not (path := stage.root / layout.EXPERT_EPISODES).exists():
        return scorer.expert
    openings = read_batch(path, Transitions, "cpu")
    runs = [x for x in openings.episodes() if len(x) >= _SHORTEST_RUN and x.actions.numel()]
    return some_episodes(Transitions.concatenate(runs), len(runs)) if runs else None


@torch.no_grad()
def write_traces(stage: Stage, scorer: Scorer, policy: Actor, respond: Respond) -> None:
    problem, task = scorer.problem, scorer.problem.task
    # These are the scorecard's own episodes, so a failure that it counts is the worst one shown.
    played = scorer.judged(respond, policy.memory)
    tracer = _Tracer(problem, played)
    ranked, few = _ranked(scorer, scorer.logs, played), tracer.measurements[:_FURTHER_ROWS]
    typical = tracer.pair(ranked[len(ranked) // 2], tracer.measurements + tracer.commands, scorer)
    sections: dict[str, Any] = {"typical": typical}
    worst = tracer.pair(ranked[-1], tracer.aimed[:_FURTHER_ROWS] or few, scorer)
    if problem.goal.has_aims or worst["endings"][1]:
        sections["worst"] = worst
    if runs := _expert_runs(stage, scorer):
        ranked = _ranked(scorer, runs, scorer.play(respond, policy.memory, runs))
        columns = few + tracer.commands[:2] * problem.expert.has_actions
        sections["expert"] = tracer.pair(ranked[len(ranked) // 2], columns, scorer)

    unseen = some_episodes(problem.holdout, 8)
    feedback = None if task.is_discrete else feedback_of(policy)
    recordings, replays = unseen.episodes(), scorer.replay(unseen, feedback).episodes()
    longest = max(range(len(recordings)), key=lambda x: len(recordings[x]))
    sections["replay"] = tracer.replay(recordings[longest], replays[longest :: len(recordings)])

    sections["states"] = tracer.histograms(range(task.observation_size))
    sections["actions"] = tracer.histograms(range(task.observation_size, len(tracer.names)))
    about = {"period": task.period, "signals": len(tracer.names), "shows_all": tracer.shows_all}
    write_record(stage.root / layout.TRACES, about | sections)
