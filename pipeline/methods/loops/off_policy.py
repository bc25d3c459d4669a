"""The off-policy loop: add new steps to a buffer, then update from samples of it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from ...core.protocols import BatchEnv, Policy
from ...core.state import Stateful
from ...core.types import Experience, Metrics
from ...learners.config import SACConfig
from ...learners.sac import SAC
from .replay import ReplayBuffer

# It makes a minibatch from the real steps so far and their count.
Minibatch = Callable[[Experience, int], Experience]


@dataclass
class OffPolicyLoop(Stateful):
    state_fields = ("learner", "env", "_buffer", "generator", "_seen", "_updates")

    env: BatchEnv
    learner: SAC
    explorer: Policy  # It acts during the warm-up.
    steps: int  # Each environment takes this many in a round.
    config: SACConfig
    generator: torch.Generator
    normalises: bool  # Whether the warm-up's observations set the policy's statistics.
    minibatch: Minibatch | None = None

    def __post_init__(self) -> None:
        self.policy, self._buffer = self.learner.policy, ReplayBuffer(self.config.buffer_size)
        self._seen = self._updates = 0

    def _sample(self) -> Experience:
        if self.minibatch:
            return self.minibatch(self._buffer.contents(), self._seen)
        return self._buffer.sample(self.config.batch_size, self.generator)

    def advance(self, progress: float) -> Metrics:
        config = self.config
        for _ in range(self.steps):
            actor = self.explorer if self._seen < config.warmup_steps else self.policy
            step = self.env.step(actor.act(self.env.observations, self.generator)[0])
            self._buffer.add(step)
            self._seen += len(step)
        metrics: Metrics = {}
        while self._updates + 1 <= (self._seen - config.warmup_steps) * config.updates_per_step:
            if self.normalises and not self._updates:
                self.policy.normaliser.blend(self._buffer.contents().observations, weight=1)
            metrics = self.learner.update(self._sample())
            self._updates += 1
        return metrics
