"""What the optimize and evaluate stages share: the learned world, from the pipeline's files."""

import torch

from pipeline.core.files import read_record
from pipeline.core.protocols import Dynamics
from pipeline.core.statistics import Statistics
from pipeline.core.task import Task
from pipeline.core.types import Demonstrations, Transitions
from pipeline.datasets.store import read_batch
from pipeline.dynamics.config import ImaginationConfig
from pipeline.dynamics.ensemble import HeldOutDynamics
from pipeline.dynamics.model_env import ModelEnv
from pipeline.dynamics.stored_ensembles import read_ensemble
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.space import MatchingSpace
from pipeline.runtime import layout


class Imagination:
    def __init__(self, task: Task, device: torch.device | str):
        self._task = task
        self._offline = read_batch(layout.TRAIN, Transitions, device)
        self.expert = read_batch(layout.EXPERT, Demonstrations, device)
        self._model = read_ensemble(layout.ENSEMBLE, device)
        self._threshold = read_record(layout.THRESHOLD)["threshold"]

    def _env(
        self, model: Dynamics, config: ImaginationConfig, generator: torch.Generator
    ) -> ModelEnv:
        data = self._offline, self.expert
        return ModelEnv(model, self._threshold, self._task, *data, config, generator)

    def env(self, config: ImaginationConfig, generator: torch.Generator) -> ModelEnv:
        config = config.model_copy(update={"horizon": min(config.horizon, self._task.horizon)})
        return self._env(self._model, config, generator)

    def trial_env(self, episodes: int, noise: float, generator: torch.Generator) -> ModelEnv:
        """From recorded first states, with no time limit, in the held-out members if any exist."""
        config = ImaginationConfig(episodes=episodes, horizon=10**9, expert_starts=0.0, noise=noise)
        model = HeldOutDynamics(self._model) if self._model.held_out_net else self._model
        return self._env(model, config, generator)

    def yardstick(self, generator: torch.Generator) -> MatchingSpace:
        """The same for every experiment on this data, whatever reward it trained with."""
        return self.space(RewardConfig(input="sa" if self.expert.has_actions else "s"), generator)

    def space(self, config: RewardConfig, generator: torch.Generator) -> MatchingSpace:
        return MatchingSpace(self.expert, Statistics.load(layout.STATISTICS), config, generator)
