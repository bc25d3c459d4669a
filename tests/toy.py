"""A point on a line that the expert pushes to 1, and helpers that build batches."""

import numpy as np
import torch

from pipeline.core.task import HealthyRange, Task
from pipeline.core.types import Demonstrations, Rollout, Transitions
from pipeline.datasets.assembly.columns import Column, assemble
from pipeline.datasets.statistics import compute_statistics

LINE = Task("line", "none", 1, (-1.0,), (1.0,), 30, (HealthyRange(slice(0, 1), -3, 3),))


def move(positions, actions):
    return positions + 0.2 * actions.clamp(-1, 1)


def walk(controller, episodes, generator, steps=30):
    positions, rows = 0.3 * torch.randn(episodes, 1, generator=generator), []
    for t in range(steps):
        actions = controller(positions).clamp(-1, 1)
        never, last = (
            torch.zeros(episodes, dtype=torch.bool),
            torch.full((episodes,), t == steps - 1),
        )
        rows.append(Transitions(positions, actions, move(positions, actions), never, last))
        positions = rows[-1].next_observations
    return Transitions.stack(rows).map(lambda x: x.transpose(0, 1).flatten(0, 1))


def random_walks(generator, episodes=100):
    return walk(lambda x: 2 * torch.rand(x.shape, generator=generator) - 1, episodes, generator)


def demonstrations(steps):
    return Demonstrations(
        steps.observations, steps.actions, steps.next_observations, torch.ones_like(steps.ended)
    )


def expert_pairs(generator):
    return demonstrations(walk(lambda x: 3 * (1 - x), 2, generator))


def statistics_of(steps):
    observations, actions, *rest = (Column(k, x.numpy()) for k, x in steps.columns().items())
    episodes = assemble("test", observations, actions, None, *rest)
    return compute_statistics(episodes, np.arange(len(episodes)))


def rollout_of(observations, actions, **columns):
    zeros = torch.zeros(observations.shape[:2])
    defaults = {
        "next_observations": observations,
        "terminated": zeros.bool(),
        "truncated": zeros.bool(),
        "rewards": zeros,
        "uncertainty": zeros,
        "diverged": zeros.bool(),
        "episode_steps": zeros.long(),
        "unclipped_actions": actions,
    }
    return Rollout(observations=observations, actions=actions, **(defaults | columns))


class ScriptedModel:
    """Member m predicts functions[m](observations, actions)."""

    def __init__(self, *functions, disagreement=0.0):
        self.functions, self.members, self.disagreement = functions, len(functions), disagreement

    def predict(self, observations, actions):
        predictions = torch.stack([function(observations, actions) for function in self.functions])
        return predictions, torch.full((len(observations),), self.disagreement)

    def saturate(self, observations):
        return observations


def pairs(episodes):
    """Each transition as its observation followed by the next one."""
    rows = np.flatnonzero(episodes.has_successor)
    return np.hstack([episodes.observations[rows], episodes.next_observations(rows)]).tolist()


def warned(episodes, text):
    return any(text in warning for warning in episodes.warnings)
