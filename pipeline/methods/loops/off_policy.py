"""The off-policy loop: add new steps to a buffer, then update from samples of it."""

from collections.abc import Callable

import torch

from ...core.protocols import BatchEnv, Policy
from ...core.state import Stateful
from ...core.types import Experience, Metrics
from ...learners.config import SACConfig
from ...learners.sac import SAC
from .replay import ReplayBuffer

# It makes a minibatch from the real steps so far and their count.
Minibatch = Callable[[Experience, int], Experience]


class OffPolicyLoop(Stateful):
    """`explorer` acts during the warm-up, whose observations may set the policy's statistics."""

    state_fields = ("_learner", "_env", "_buffer", "_generator", "_seen", "_updates")

    def __init__(
        self,
        env: BatchEnv,
        learner: SAC,
        explorer: Policy,
        steps: int,
        config: SACConfig,
        generator: torch.Generator,
        normalise: bool = False,
        minibatch: Minibatch | None = None,
    ):
        self._env, self._learner, self._explorer, self._steps = env, learner, explorer, steps
        self._config, self._generator, self._normalise = config, generator, normalise
        self.policy, self._buffer = learner.policy, ReplayBuffer(config.buffer_size)
        self._seen = self._updates = 0
        self._draw = minibatch

    def _minibatch(self) -> Experience:
        if self._draw:
            return self._draw(self._buffer.contents(), self._seen)
        return self._buffer.sample(self._config.batch_size, self._generator)

    def advance(self, progress: float) -> Metrics:
        config, generator = self._config, self._generator
        for _ in range(self._steps):
            actor = self._explorer if self._seen < config.warmup_steps else self.policy
            step = self._env.step(actor.act(self._env.observations, generator)[0])
            self._buffer.add(step)
            self._seen += len(step)
        metrics: Metrics = {}
        while self._updates + 1 <= (self._seen - config.warmup_steps) * config.updates_per_step:
            if self._normalise and not self._updates:
                self.policy.normaliser.blend(self._buffer.contents().observations, weight=1)
            metrics = self._learner.update(self._minibatch())
            self._updates += 1
        return metrics
