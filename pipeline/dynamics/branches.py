"""Short imagined episodes that branch off real states, paid by the model (Janner et al., 2019)."""

import torch
from torch import Tensor

from ..core.task import Task
from ..core.types import Transitions
from .config import BranchConfig, ImaginationConfig
from .model_env import ModelEnv
from .probabilistic import ProbabilisticEnsemble


class BranchEnv(ModelEnv):
    """A branch stops at a termination or after `length` steps, and a new one takes its place."""

    def __init__(
        self,
        model: ProbabilisticEnsemble,
        task: Task,
        real: Transitions,
        length: int,
        config: BranchConfig,
        generator: torch.Generator,
    ):
        every_state = ImaginationConfig(episodes=config.count, horizon=length, expert_starts=1.0)
        super().__init__(model, 1.0, task, real, real, every_state, generator)
        self._ensemble, self._branches = model, config
        self._limits.fill_(length)

    def _imagine(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        config = self._branches
        successors, rewards, uncertainty = self._ensemble.sample(
            self.observations, actions, config.uncertainty, self._generator
        )
        return successors, rewards[:, 0] - config.penalty * uncertainty, uncertainty
