"""The same measures of an episode, whether it is imagined or real. None reads a reward."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from ...core.files import read_record
from ...core.names import column_names
from ...core.types import Metrics, Transitions, thinned
from ...evaluation.labels import OPTIMISED
from ...nets.actor import Actor
from ...nets.stored_actors import read_actor
from ...offline.judge import Judge
from ...offline.measures import OVERALL, measure
from ...offline.problem import Problem
from ...offline.scoring import some_episodes
from ...offline.simulator import Rollout
from ...project import layout
from ..common.prepared_task import load_task
from ..milo.imagination import Imagination
from .conditions import Conditions

_ROWS, _LEAST_GAP, _NO_CEILING = 2000, 0.1, 100.0
_LEAST_SURE, _NAMED_COLUMNS = 0.02, 2  # a share of the imagined steps
_LOGGED_EPISODES = 32


def _mean(measured: list[Metrics]) -> Metrics:
    return {key: sum(x[key] for x in measured) / len(measured) for key in measured[0]}


class Measures:
    """Scores episodes by their likeness to the expert."""

    def __init__(self, problem: Problem, judge: Judge, has_goal: bool):
        self._problem, self._task, self._judge = problem, problem.task, judge
        self._has_goal = has_goal or bool(problem.goal.reach)
        self._conditions = Conditions(problem)

    def expert_score(self) -> float:
        """Estimate what the expert itself would score, since its pairs are only a sample."""
        space = self._judge.space
        assert space
        features = space.features(space.expert_points[:: len(space.expert_points) // _ROWS + 1])
        variance = float(features.var(0).sum()) / len(space.expert_points)
        return float(1 - (variance / space.mmd(0 * space.expert_features)) ** 0.5)

    def _course(self, episode: Transitions, limit: int | None) -> Metrics:
        """Measure an episode's length and outcome. Only an imagined one has a `limit`."""
        steps, has_ended = len(episode) + self._task.state_layout.steps, episode.terminated[-1]
        if self._problem.goal.reach:
            has_ended = self._problem.aims.reached(episode).any()
        failed = bool(has_ended) != self._has_goal
        if not (limit or self._has_goal):
            failed |= self._conditions.was_aborted(episode)
        lasted = 0 if self._has_goal else min(1, steps / (limit or self._task.horizon))
        # A recording that was stopped, or cut at a gap, is only part of an episode.
        is_whole = failed or self._has_goal
        completed = 1 if is_whole else min(1, steps / (limit or self._conditions.steps))
        steps = min(steps, limit or steps)
        return {"steps": steps, "failed": failed, "lasted": lasted, "completed": completed}

    def figures(self, steps: Transitions) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Return the scorecard's rows, and each episode's total and count for every row."""
        found = measure(steps, self._problem.aims, self._task)
        # A trial's failure is counted apart, since it may also have been aborted.
        found = {key: x for key, x in found.items() if key not in (OVERALL, "failures")}
        sums = {key: torch.stack([x.totals, x.counts], 1).tolist() for key, x in found.items()}
        rows = {key: {"title": x.title, "unit": x.unit} for key, x in found.items()}
        return rows, [dict(zip(sums, x, strict=True)) for x in zip(*sums.values(), strict=True)]

    def _logged_score(self, episodes: list[Transitions]) -> float:
        return fmean(self.of(x)["score"] for x in episodes)

    def logged(self) -> dict[str, Any]:
        """Measure the logged controller, with which the first trials are compared."""
        logs = some_episodes(self._problem.logs, _LOGGED_EPISODES)
        found = measure(logs, self._problem.aims, self._task)
        episodes, failed = logs.episodes(), found["failures"].value()
        if self._has_goal:
            failed = fmean(self._course(x, self._task.horizon)["failed"] for x in episodes)
        figures = {key: x.value() for key, x in found.items() if key != OVERALL}
        return {"score": self._logged_score(episodes), "failed": failed, "figures": figures}

    def of(self, episode: Transitions, limit: int | None = None) -> Metrics:
        """Score an episode by likeness. A failed one is scaled by the share that it lasted."""
        space, course = self._judge.space, self._course(episode, limit)
        assert space
        features = space.mean_features(space.points(thinned(episode, _ROWS)))
        likeness = max(0.0, 1 - (space.mmd(features) / space.mmd(0 * features)) ** 0.5)
        distances = self._judge.expert_states.distances(episode.observations)
        distance = distances.median() if self._task.state_layout.inputs else distances.mean()
        score = likeness * (course["lasted"] if course["failed"] else 1)
        return course | {"likeness": likeness, "distance": float(distance), "score": score}

    def _means(self, policy: Actor, episodes: list[Rollout]) -> Metrics:
        return _mean([self.of(episode, self._judge.steps) for episode in episodes])

    @torch.no_grad()
    def expected(self, policy: Actor) -> dict[str, Any]:
        """Predict a policy's mean measures, and find where the model is least sure of them."""
        steps = Rollout.concatenate(episodes := self._judge.play(policy).episodes())
        unsure = float((steps.uncertainty >= 1).float().mean())
        return {**self._means(policy, episodes), "unsure": unsure, **self._least_sure(steps)}

    def _least_sure(self, steps: Rollout) -> dict[str, Any]:
        """Find when the most uncertain states typically occur, and their most unusual columns."""
        task, rows = self._task, steps.uncertainty.topk(int(_LEAST_SURE * len(steps)) + 1).indices
        observed = task.state_layout.observations(steps.observations)
        values = observed[rows].median(0).values
        spreads = observed.std(0, correction=0).clamp(min=1e-9)
        unusual = ((values - observed.mean(0)) / spreads).abs()
        names = task.centring.labels(
            column_names(task.observation_parts, task.observation_size, "observation")
        )
        columns = unusual.argsort(descending=True)[:_NAMED_COLUMNS].tolist()
        return {
            "least_sure_step": int(steps.steps_into_episode()[rows].median()) + 1,
            "least_sure_at": {names[x]: float(values[x]) for x in columns},
        }


class AimMeasures(Measures):
    """Scores by the aims: 0 is the logged controller, and 1 the expert or the offline forecast.

    Some set-points are harder than others, so each episode is set against the clone of the logs,
    which the model plays from the same start and under the same inputs.
    """

    def __init__(
        self, problem: Problem, judge: Judge, clone: Actor, candidates: Mapping[str, Metrics]
    ):
        super().__init__(problem, judge, False)
        self._clone, self._clone_share = clone, candidates["bc_offline"]["share_of_logs"]
        own = candidates[OPTIMISED]
        self._gap = max(_LEAST_GAP, (1 - own["share_of_logs"]) / (own.get("score") or 1))

    def expert_score(self) -> float:
        """There is no ceiling, since a policy can meet the aims better than the expert does."""
        return _NO_CEILING

    def _logged_score(self, episodes: list[Transitions]) -> float:
        return 0.0

    def _scored(self, course: Metrics, share: float) -> Metrics:
        score = (1 - share) / self._gap
        score = min(score, 0) if course["failed"] == 1 else score
        return course | {"distance": share, "score": score}

    def of(self, episode: Transitions, limit: int | None = None) -> Metrics:
        """Score an episode. Its distance is its aims' cost over the logged controller's."""
        share = self._clone_share / max(self._judge.share_against(self._clone, episode), 1e-6)
        return self._scored(self._course(episode, limit), share)

    def _means(self, policy: Actor, episodes: list[Rollout]) -> Metrics:
        course = _mean([self._course(episode, self._judge.steps) for episode in episodes])
        return self._scored(course, self._judge.share_of_logs(policy))


def read_world(params: Mapping[str, Any], device: torch.device | str, root: Path) -> Imagination:
    return Imagination.read(load_task(params, device, root), params, device, root)


def measures_in(world: Imagination, seed: int, root: Path) -> Measures:
    """Choose the measures for the run in `root`, by whether it has aims."""
    judge, task = world.judge(seed), world.problem.task
    if world.has_aims:
        clone = read_actor(root / layout.policy_path("bc_offline"), world.offline.actions.device)
        candidates = read_record(root / layout.EVIDENCE)["candidates"]
        return AimMeasures(world.problem, judge, clone, candidates)
    # Earlier releases stored no state to reach, and their rule also ended a success.
    ended = read_record(root / layout.DATA_SUMMARY).get("expert_ended", 0)
    return Measures(world.problem, judge, ended > 0.5 and bool(task.healthy or task.ends))
