"""Predict a controller's scorecard by playing it from the recordings' starts in the model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..core.scorecard import Scorecard
from ..core.seeds import make_generator
from ..core.types import Transitions
from ..dynamics.ensemble import Ensemble
from ..nets.mlp import MLP
from .measures import LONGEST, OVERALL, Figure, failures, measure
from .model import replaying
from .problem import Problem
from .simulator import Episodes, Respond, Simulator

# `benchmarks.outside.calibration` finds this factor, so that nine real figures in ten lie inside.
INTERVAL_FACTOR = 1.0
_OWN_SHARE, _GAP_SHARE = 0.1, 0.1  # of the figure, and of its distance from the logged one
_EPISODES, _CHANGED_EPISODES, _LONGEST_CHANGED = 32, 8, 600
_MORE_FAILURES = 0.1
_SHOWN_IF_CHANGED = "mean_", "outside_", "successes", "failures"


class Change(NamedTuple):
    gain: float = 1.0
    delay: int = 0  # in steps
    load: float = 0.0  # as a share of each command's range


_WEAKER, _STRONGER = (0.9, 0.8, 0.7, 0.5), (1.1, 1.25, 1.5, 2.0)
_DELAYS, _LOADS = (1, 2, 4, 8), (0.02, 0.05, 0.1, 0.2)
_SHOWN = {
    Change(): "Unchanged",
    Change(gain=0.8): "Gain 0.8",
    Change(gain=1.25): "Gain 1.25",
    Change(delay=1): "Delay +1",
    Change(load=0.05): "Load +5%",
    Change(load=-0.05): "Load -5%",
}


def some_episodes(recorded: Transitions, count: int, longest: int = LONGEST) -> Transitions:
    """Pick at most `count` evenly spread episodes. A very long one is first cut into pieces."""
    ages = recorded.steps_into_episode()
    is_first = ages % longest == 0
    numbers, is_last = is_first.cumsum(0) - 1, is_first.roll(-1)
    kept = torch.linspace(0, int(numbers[-1]), count).round().to(numbers)
    return replace(recorded, truncated=is_last & ~recorded.terminated)[torch.isin(numbers, kept)]


class Scorer:
    """Predicts figures with the held-out members, and their intervals with all members."""

    def __init__(self, problem: Problem, model: Ensemble, seed: int):
        self.problem, self._model, self._seed = problem, model, seed
        self._generator = make_generator(seed, "scorecard", problem.logs.actions.device)
        self._everyone = model.reunited().net
        self._judges = model.held_out_net or self._everyone
        self.logs = some_episodes(problem.controlled, _EPISODES)
        self._played = cache(self._play_from)  # The page draws the scorecard's own episodes.

    @cached_property
    def expert(self) -> Transitions | None:
        runs = self.problem.whole_runs
        return runs and some_episodes(runs, _EPISODES)

    def measure(self, steps: Transitions) -> dict[str, Figure]:
        return measure(steps, self.problem.aims, self.problem.task)

    def _simulator(self, recorded: Transitions, net: MLP) -> Simulator:
        problem = self.problem
        parts = recorded, self._generator.manual_seed(self._seed), problem.aims.set_points
        return Simulator(self._model, problem.task, *parts, net=net, range_of=problem.ranges)

    @torch.no_grad()
    def _play(
        self, simulator: Simulator, respond: Respond, starts: Episodes, is_replay: bool = False
    ) -> Transitions:
        """Play episodes as long as their recordings, or longer if those failed or succeeded."""
        aims, left = self.problem.aims, simulator.steps_left[starts.rows]
        last = simulator.recorded[starts.rows + left - 1]
        could_go_on = failures(last, aims, self.problem.task) | aims.reached(last)
        could_go_on &= not is_replay
        limits = simulator.steps_to_go(starts).clamp(max=LONGEST).where(could_go_on, left)
        rollout, _ = simulator.rollout(respond, starts, int(limits.max()), not is_replay, False)
        failed = rollout.terminated | rollout.diverged
        is_over = torch.arange(1, len(rollout) + 1).to(limits)[:, None] >= limits
        is_over |= aims.reached(rollout) & (not is_replay)
        rollout = replace(rollout, terminated=failed, truncated=is_over & ~failed)
        return Transitions.concatenate([rollout.map(lambda x: x.transpose(0, 1))[rollout.alive.T]])

    def play(
        self, respond: Respond, memory: int, recorded: Transitions, net: MLP | None = None
    ) -> Transitions:
        """Play every episode in the first member, then every episode in the second, and so on."""
        return self._played(respond, memory, recorded, net or self._judges)

    def judged(self, respond: Respond, memory: int) -> Transitions:
        """The episodes behind the scorecard's figures for the policy."""
        episodes = self.play(respond, memory, self.logs, self._everyone).episodes()
        count = len(self.logs.early_rows(1)) * len(self._judges.biases[0])
        return Transitions.concatenate(episodes[-count:])

    def _play_from(
        self, respond: Respond, memory: int, recorded: Transitions, net: MLP
    ) -> Transitions:
        simulator = self._simulator(recorded, net)
        starts = simulator.reset(recorded.early_rows(1).repeat(simulator.members), memory)
        return self._play(simulator, respond, starts)

    def replay(self, recorded: Transitions, feedback: Respond | None) -> Transitions:
        """Replay the recorded commands in the model, in the order of `play`.

        `feedback` answers the model's deviations, as the recorded controller would have.
        """
        simulator = self._simulator(recorded, self._judges)
        starts = simulator.reset(rows := recorded.early_rows(1).repeat(simulator.members), 1)
        starts.seen.copy_(starts.plant)
        return self._play(simulator, replaying(simulator, rows, feedback), starts, is_replay=True)

    def predict(
        self, respond: Respond, memory: int, recorded: Transitions
    ) -> dict[str, dict[str, Any]]:
        """Give each figure as `logged` in the recordings, and the `policy`'s with its interval."""
        count, members = len(recorded.early_rows(1)), len(self._everyone.biases[0])
        judged = slice(-count * len(self._judges.biases[0]), None)
        theirs, rows = self.measure(recorded), {}
        for key, ours in self.measure(self.play(respond, memory, recorded, self._everyone)).items():
            logged, middle = theirs[key].value(), ours.value(judged)
            rows[key] = {"title": ours.title, "unit": ours.unit, "logged": logged}
            rows[key] |= {"policy": middle, "low": None, "high": None}
            if middle is None:
                continue
            by_member = [ours.value(slice(x * count, (x + 1) * count)) for x in range(members)]
            doubts = [
                math.hypot(*(x - middle for x in by_member if x is not None)) / members**0.5,
                _GAP_SHARE * (middle - (middle if logged is None else logged)),
                0 if ours.is_signed or key == "successes" else _OWN_SHARE * middle,
                # An event that never happened in so few episodes may still be common.
                1 / count if key in ("failures", "successes") else 0,
            ]
            half = INTERVAL_FACTOR * math.hypot(*doubts)
            rows[key]["low"] = middle - half if ours.is_signed else max(0.0, middle - half)
            rows[key]["high"] = min(middle + half, 1.0 if ours.unit == "share" else math.inf)
        return rows

    def _on_changed_plants(
        self, respond: Respond, memory: int, recorded: Transitions, changes: Sequence[Change]
    ) -> dict[Change, dict[str, float | None]]:
        simulator, firsts = self._simulator(recorded, self._judges), recorded.early_rows(1)
        members, count = simulator.members, len(firsts)
        starts = simulator.reset(firsts.repeat(members * len(changes)), memory)
        plants = starts.gains.new_tensor(changes).repeat_interleave(count, 0).repeat(members, 1)
        starts = simulator.changed(starts, *plants.split(1, 1))
        figures = self.measure(self._play(simulator, respond, starts))

        def of(figure: Figure, place: int) -> float | None:
            totals, counts = (x.view(members, -1, count)[:, place] for x in figure[2:4])
            return figure._replace(totals=totals, counts=counts).value()

        return {x: {key: of(y, i) for key, y in figures.items()} for i, x in enumerate(changes)}

    def _margins(self, respond: Respond, memory: int) -> dict[str, Any]:
        """The scorecard's `changes` and `stands`. A choice among actions has no gain or load."""
        has_amounts = not self.problem.task.is_discrete
        changes = [Change(), *(Change(delay=x) for x in _DELAYS)]
        changes += [Change(gain=x) for x in _WEAKER + _STRONGER if has_amounts]
        changes += [Change(load=sign * x) for x in _LOADS for sign in (1, -1) if has_amounts]
        recorded = some_episodes(self.problem.controlled, _CHANGED_EPISODES, _LONGEST_CHANGED)
        found: dict[Change, Any] = self._on_changed_plants(respond, memory, recorded, changes)
        logged = self.measure(recorded).get(OVERALL)

        def stands(change: Change) -> bool:
            is_safe = found[change]["failures"] <= found[Change()]["failures"] + _MORE_FAILURES
            return bool(is_safe and (not logged or found[change][OVERALL] < logged.value()))

        def furthest(field: str, amounts: Sequence[Any], signs: Sequence[int] = (1,)) -> Any:
            most = getattr(Change(), field)
            for x in amounts:
                if not all(stands(Change(**{field: sign * x})) for sign in signs):
                    break
                most = x
            return most

        margins = {"delay": furthest("delay", _DELAYS)}
        if has_amounts:
            margins["gain"] = [furthest("gain", _WEAKER), furthest("gain", _STRONGER)]
            margins["load"] = furthest("load", _LOADS, (1, -1))
        keys = [key for key in found[Change()] if key.startswith(_SHOWN_IF_CHANGED)]
        shown = [
            {"title": title, "figures": {key: found[x][key] for key in keys}}
            for x, title in _SHOWN.items()
            if x in found
        ]
        return {"changes": shown, "stands": margins if stands(Change()) else {}}

    def scorecard(self, respond: Respond, memory: int) -> Scorecard:
        rows = self.predict(respond, memory, self.logs)
        columns: dict[str, dict[str, Figure]] = {"expert": {}, "beside_expert": {}}
        if self.expert:
            columns["expert"] = self.measure(self.expert)
            columns["beside_expert"] = self.measure(self.play(respond, memory, self.expert))
        for key, row in rows.items():
            row |= {name: x[key].value() if x else None for name, x in columns.items()}
            if key.startswith(("effort", "movement")) and not self.problem.expert.has_actions:
                row["expert"] = None
        overall = {}
        if row := rows.pop(OVERALL, {}):
            overall = {x: row[x] / max(row["logged"], 1e-9) for x in ("policy", "low", "high")}
        rows = {key: x for key, x in rows.items() if (x["logged"], x["policy"]) != (None, None)}
        margins = self._margins(respond, memory)
        return Scorecard(rows, **margins, overall=overall, period=self.problem.task.period)

    def _miss(self, recorded: Transitions, feedback: Respond | None) -> float:
        """Measure how far off the model's cost of a typical one of these recordings is."""
        replayed = self.replay(recorded, feedback)
        real, imagined = (self.measure(x)[OVERALL] for x in (recorded, replayed))
        misses = _by_episode(imagined).view(-1, len(real.totals)) - _by_episode(real)
        # Even the true equations would lose the odd episode of an unstable plant.
        return float(misses.abs().median())

    def reproduction(self, clone: Respond, policy: Respond) -> dict[str, float]:
        """Replay the logs and the expert's runs, each in two ways, of which the better counts.

        A feedback that is unlike the recorded controller adds errors of its own. The misses are
        shares of the logs' cost.
        """
        logs = some_episodes(self.problem.holdout, _EPISODES)
        found = {"logs": min(self._miss(logs, x) for x in (policy, clone))}
        if self.expert and self.problem.expert.has_actions:
            found["expert"] = min(self._miss(self.expert, x) for x in (policy, None))
        logged = self.measure(self.logs)[OVERALL].value() or 1e-9
        return {name: x / logged for name, x in found.items()}


def _by_episode(figure: Figure) -> Tensor:
    return figure.totals / figure.counts
