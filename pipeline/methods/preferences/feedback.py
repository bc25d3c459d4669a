"""Rounds of queries, and the reward that is fitted to their answers."""

from typing import Protocol

import torch
from torch import Tensor

from ...core.preferences import Labeller, Preferences, Queries
from ...core.seeds import weights_generator
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Metrics
from ...rewards.config import RewardModelConfig
from ...rewards.query_schemes import choose_queries
from ...rewards.reward_model import PreferenceReward, RewardModel
from ...rewards.segments import Segments
from .config import AskingConfig, PreferencesConfig


class FeedbackSettings(Protocol):
    @property
    def queries(self) -> AskingConfig: ...

    @property
    def reward_model(self) -> RewardModelConfig: ...


class Feedback(Stateful):
    """The reward reads a state's present and its latest change, but no older past."""

    state_fields = ("reward", "segments", "metrics", "_labeller", "_columns", "_generator")

    def __init__(
        self,
        task: Task,
        config: FeedbackSettings,
        labeller: Labeller,
        generator: torch.Generator,
        segments: Segments | None = None,  # By default, the latest steps of training are used.
    ):
        self._config, self._labeller, self._generator = config.queries, labeller, generator
        shape = config.reward_model.model_dump(include={"hidden", "members", "output"})
        inputs = task.state_layout.motion_size + task.action_size
        model = RewardModel(inputs, **shape, generator=weights_generator(generator))
        self.reward = PreferenceReward(model.to(generator.device), config.reward_model, generator)
        if segments is None:
            assert isinstance(config, PreferencesConfig)
            segments = Segments(min(self._config.segment_length, task.horizon), config.kept_steps)
        self.segments = segments
        self.metrics: Metrics = {"queries": 0}
        self._columns: dict[str, Tensor] = {}

    @property
    def preferences(self) -> Preferences | None:
        return Preferences(**self._columns) if self._columns else None

    def _draw(self, count: int, is_uniform: bool) -> Queries | None:
        """The first round is uniform: the model knows nothing yet."""
        asked, scheme = self.preferences, "uniform" if is_uniform else self._config.scheme
        # A part-filled round is the start of a full one, so a larger budget keeps its answers.
        full = max(count, self._config.per_round)
        size = count if asked is None or scheme == "uniform" else full * self._config.pool_factor
        if (pool := self.segments.draw(size, self._generator)) is None:
            return None
        pool = pool.map(lambda x: x.to(self._generator.device))
        if asked is None or scheme == "uniform":
            return pool
        return choose_queries(scheme, pool, full, self.reward.model.chances, asked)[:count]

    def ask(self, count: int, is_uniform: bool = False) -> Preferences | None:
        """Ask one round of queries, but learn nothing from it yet."""
        if not count or (queries := self._draw(count, is_uniform)) is None:
            return None
        labels = self._labeller.label(queries.map(Tensor.cpu)).to(self._generator.device)
        return Preferences(**queries.columns(), labels=labels)

    def learn(self, new: Preferences) -> None:
        every = Preferences.concatenate([self.preferences, new]) if self.preferences else new
        self._columns = every.columns()
        counts = {"queries": len(every), "labels": len(every.answered)}
        self.metrics = counts | self.reward.fit(every)

    def ask_until(self, total: int) -> None:
        if new := self.ask(total - int(self.metrics["queries"])):
            self.learn(new)
