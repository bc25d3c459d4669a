"""What MBPO and MOPO share: a buffer of branched rollouts, sampled together with real steps."""

import torch

from ...core.errors import UnderstudyError
from ...core.protocols import Policy
from ...core.seeds import random_rows
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Experience, Metrics
from ...dynamics.branches import BranchEnv
from ...dynamics.config import BranchConfig
from ...dynamics.probabilistic import ProbabilisticEnsemble
from .on_policy import collect_rollout
from .replay import ReplayBuffer


class ImaginedReplay(Stateful):
    state_fields = ("_buffer", "metrics")

    def __init__(self, config: BranchConfig, generator: torch.Generator):
        self._config, self._generator = config, generator
        self._buffer = ReplayBuffer(config.capacity)
        self.metrics: Metrics = {}

    def branch(
        self,
        model: ProbabilisticEnsemble,
        task: Task,
        real: Experience,
        policy: Policy,
        progress: float,
    ) -> None:
        length = self._config.length_at(progress)
        env = BranchEnv(model, task, real, length, self._config, self._generator)
        steps = collect_rollout(env, policy, length, self._generator).map(lambda x: x.flatten(0, 1))
        if not len(sound := steps[~steps.diverged & steps.rewards.isfinite()]):
            raise UnderstudyError("every imagined step diverged: lower model.learning_rate")
        self._buffer.add(sound, newest=self._config.kept_rounds * len(steps))
        self.metrics = {
            "branch_length": length,
            "imagined_reward": float(sound.rewards.mean()),
            "imagined_falls": float(sound.terminated.float().mean()),
        }

    def sample(self, real: Experience, size: int) -> Experience:
        from_real = round(size * self._config.real_share)
        shown = real[random_rows(len(real), (from_real,), self._generator)]
        imagined = self._buffer.sample(size - from_real, self._generator)
        return Experience.concatenate([shown, imagined])
