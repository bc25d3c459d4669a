"""The same measures of an episode, whether it is imagined or real. None reads a reward."""

from typing import Any

import torch

from ...core.names import column_names
from ...core.seeds import make_generator
from ...core.task import Task
from ...core.types import Metrics, Step, Transitions, thinned
from ...evaluation.evidence import ExpertStates
from ...evaluation.traces import imagined_episodes
from ...nets.policy import NetPolicy
from ..milo.imagination import Imagination

_EPISODES, _LONGEST, _ROWS = 16, 2000, 2000
_LEAST_SURE, _NAMED_COLUMNS = 0.02, 2  # a share of the imagined steps


class Measures:
    def __init__(self, task: Task, world: Imagination, expert_ended: float, seed: int):
        self._task, self._world, self._seed = task, world, seed
        self._has_goal = expert_ended > 0.5
        # The same in every round, so that rounds compare.
        self._space = world.evaluation_space(
            make_generator(seed, "likeness", world.expert.actions.device)
        )
        self._expert = ExpertStates(world.expert.observations, self._space.states)

    def expert_score(self) -> float:
        """What the expert itself would score, since its pairs are only a sample."""
        space = self._space
        features = space.features(space.expert_points[:: len(space.expert_points) // _ROWS + 1])
        variance = float(features.var(0).sum()) / len(space.expert_points)
        return float(1 - (variance / space.mmd(0 * space.expert_features)) ** 0.5)

    def of(self, episode: Transitions, limit: int | None = None) -> Metrics:
        """Its score is its likeness to the expert, times the share of the limit that it lasted."""
        space, steps = self._space, len(episode) + self._task.state_layout.steps
        features = space.mean_features(space.points(thinned(episode, _ROWS)))
        likeness = max(0.0, 1 - (space.mmd(features) / space.mmd(0 * features)) ** 0.5)
        distances = self._expert.distances(episode.observations)
        failed = bool(episode.terminated[-1]) != self._has_goal
        lasted = 0 if self._has_goal else min(1, steps / (limit or self._task.horizon))
        return {
            "steps": min(steps, limit or steps),
            "failed": failed,
            # A recording that was stopped, or cut at a gap, is only part of an episode.
            "completed": 1 if failed or self._has_goal else lasted,
            "likeness": likeness,
            "distance": float(
                distances.median() if self._task.state_layout.inputs else distances.mean()
            ),
            "score": likeness * (lasted if failed else 1),
        }

    @torch.no_grad()
    def expected(self, policy: NetPolicy) -> dict[str, Any]:
        """The means over imagined episodes, and where the model is least sure of them."""
        generator = make_generator(self._seed, "expected", self._world.expert.actions.device)
        limit, env = (
            min(self._task.horizon, _LONGEST),
            self._world.trial_env(_EPISODES, 0.0, generator),
        )
        episodes = imagined_episodes(env, policy, limit)
        measured = [self.of(episode, limit) for episode in episodes]
        means = {key: sum(x[key] for x in measured) / len(measured) for key in measured[0]}
        steps = Step.concatenate(episodes)
        return means | {
            "unsure": float((steps.uncertainty >= 1).float().mean()),
            **self._least_sure(steps),
        }

    def _least_sure(self, steps: Step) -> dict[str, Any]:
        """The typical step of those states, and the columns in which they stand out most."""
        task, rows = self._task, steps.uncertainty.topk(int(_LEAST_SURE * len(steps)) + 1).indices
        observed = task.state_layout.observations(steps.observations)
        values = observed[rows].median(0).values
        unusual = (
            (values - observed.mean(0)) / observed.std(0, correction=0).clamp(min=1e-9)
        ).abs()
        names = task.centring.labels(
            column_names(task.observation_parts, task.observation_size, "observation")
        )
        columns = unusual.argsort(descending=True)[:_NAMED_COLUMNS].tolist()
        return {
            "least_sure_step": int(steps.episode_steps[rows].median()),
            "least_sure_at": {names[x]: float(values[x]) for x in columns},
        }
