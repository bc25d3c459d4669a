"""What the optimize and evaluate stages share: the learned world, from the pipeline's files."""

from pathlib import Path

import torch

from ...core.files import read_record
from ...core.protocols import Dynamics
from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Transitions, thinned
from ...datasets.store import read_batch
from ...dynamics.config import ImaginationConfig
from ...dynamics.ensemble import Ensemble, HeldOutDynamics
from ...dynamics.model_env import ModelEnv
from ...dynamics.stored_ensembles import read_ensemble
from ...project import layout
from ...rewards.config import RewardConfig
from ...rewards.space import MatchingSpace


class Imagination:
    threshold: float

    def __init__(
        self,
        task: Task,
        device: torch.device | str,
        root: Path = Path(),
        own: tuple[Demonstrations, Ensemble, float] | None = None,
    ):
        """`own` has another method's examples, model and threshold."""
        self._task = task
        self.offline = read_batch(root / layout.TRAIN, Transitions, device)
        self.expert, self.model, self.threshold = own or (
            read_batch(root / layout.EXPERT, Demonstrations, device),
            read_ensemble(root / layout.ENSEMBLE, device),
            read_record(root / layout.THRESHOLD)["threshold"],
        )
        self._statistics = Statistics.load(root / layout.STATISTICS)

    def _env(
        self,
        model: Dynamics,
        config: ImaginationConfig,
        generator: torch.Generator,
        further_starts: tuple[Transitions, float] | None = None,
    ) -> ModelEnv:
        data = self.offline, self.expert
        return ModelEnv(model, self.threshold, self._task, *data, config, generator, further_starts)

    def env(
        self,
        config: ImaginationConfig,
        generator: torch.Generator,
        further_starts: tuple[Transitions, float] | None = None,
        model: Dynamics | None = None,
    ) -> ModelEnv:
        config = config.model_copy(update={"horizon": min(config.horizon, self._task.horizon)})
        return self._env(model or self.model, config, generator, further_starts)

    def logged_sample(self, rows: int) -> Transitions:
        """Consecutive, if the model needs each row's past."""
        return self.offline[:rows] if self.model.history.steps else thinned(self.offline, rows)

    def trial_env(self, episodes: int, noise: float, generator: torch.Generator) -> ModelEnv:
        """From recorded first states, with no time limit, in the held-out members if any exist."""
        config = ImaginationConfig(episodes=episodes, horizon=10**9, expert_starts=0.0, noise=noise)
        model = HeldOutDynamics(self.model) if self.model.held_out_net else self.model
        return self._env(model, config, generator)

    def evaluation_space(self, generator: torch.Generator) -> MatchingSpace:
        """The same for every experiment on this data, whatever reward it trained with."""
        return self.space(RewardConfig(input="sa" if self.expert.has_actions else "s"), generator)

    def space(self, config: RewardConfig, generator: torch.Generator) -> MatchingSpace:
        return MatchingSpace(self.expert, self._statistics, config, generator, self._task.window)
