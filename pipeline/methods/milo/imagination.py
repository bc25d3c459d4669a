"""What the optimize and evaluate stages share: the learned world, from the pipeline's files."""

from dataclasses import replace
from pathlib import Path

import torch

from ...core.files import read_record
from ...core.protocols import Dynamics
from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Transitions
from ...datasets.store import read_batch
from ...dynamics.config import ImaginationConfig
from ...dynamics.ensemble import HeldOutDynamics
from ...dynamics.model_env import ModelEnv
from ...dynamics.stored_ensembles import read_ensemble
from ...project import layout
from ...rewards.config import RewardConfig
from ...rewards.space import MatchingSpace


class Imagination:
    def __init__(self, task: Task, device: torch.device | str, root: Path = Path()):
        self._task = task
        self.offline = read_batch(root / layout.TRAIN, Transitions, device)
        self.expert = read_batch(root / layout.EXPERT, Demonstrations, device)
        self.model = read_ensemble(root / layout.ENSEMBLE, device)
        self.threshold = read_record(root / layout.THRESHOLD)["threshold"]
        self._statistics = Statistics.load(root / layout.STATISTICS)

    def _env(
        self, model: Dynamics, config: ImaginationConfig, generator: torch.Generator
    ) -> ModelEnv:
        data = self.offline, self.expert
        return ModelEnv(model, self.threshold, self._task, *data, config, generator)

    def env(
        self,
        config: ImaginationConfig,
        generator: torch.Generator,
        further_starts: tuple[Transitions, float] | None = None,
    ) -> ModelEnv:
        """`further_starts` are steps, with the share of episodes that start at one of them."""
        config = config.model_copy(update={"horizon": min(config.horizon, self._task.horizon)})
        if not further_starts or not further_starts[1]:
            return self._env(self.model, config, generator)
        # They join the expert's states, each repeated to make up its share.
        steps, share = further_starts
        own, shown = config.expert_starts * (1 - share), self.expert.observations
        rows = max(len(shown) / own if own else 0, len(steps) / share)
        states = torch.cat(
            [
                x.repeat(round(rows * n / len(x)), 1)
                for x, n in ((shown, own), (steps.observations, share))
            ]
        )
        config = config.model_copy(update={"expert_starts": own + share})
        starts = replace(self.expert, observations=states)
        return ModelEnv(
            self.model, self.threshold, self._task, self.offline, starts, config, generator
        )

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
