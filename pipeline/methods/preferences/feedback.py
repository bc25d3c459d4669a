"""Rounds of queries, and the reward that is fitted to their answers."""

import torch
from torch import Tensor

from ...core.preferences import Labeller, Preferences, Queries
from ...core.seeds import weights_generator
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Metrics
from ...datasets.store import write_tensors
from ...project.layout import Outputs
from ...rewards.config import RewardModelConfig
from ...rewards.query_schemes import choose_queries
from ...rewards.reward_model import PreferenceReward, RewardModel
from ...rewards.segments import Segments
from .config import AskingConfig

PREFERENCES_FILE, REWARD_MODEL_FILE = "preferences.h5", "reward_model.safetensors"


class Feedback(Stateful):
    """The reward reads a state's present and its latest change, but no older past."""

    state_fields = ("reward", "_segments", "metrics", "_labeller", "_columns", "_generator")

    def __init__(
        self,
        task: Task,
        segments: Segments,
        labeller: Labeller,
        config: AskingConfig,
        fitting: RewardModelConfig,
        generator: torch.Generator,
    ):
        self._config, self._generator = config, generator
        self._segments, self._labeller = segments, labeller
        inputs = task.state_layout.motion_size + task.action_size
        weights = weights_generator(generator)
        model = RewardModel(inputs, fitting.hidden, fitting.members, fitting.output, weights)
        self.reward = PreferenceReward(model.to(generator.device), fitting, generator)
        self.metrics: Metrics = {"queries": 0}
        self._columns: dict[str, Tensor] = {}

    @property
    def preferences(self) -> Preferences | None:
        return Preferences(**self._columns) if self._columns else None

    def _draw(self, count: int, is_uniform: bool) -> Queries | None:
        """The first round is uniform, since the model knows nothing yet."""
        config, asked = self._config, self.preferences
        if asked is None or is_uniform or config.scheme == "uniform":
            return self._segments.draw(count, self._generator)
        # A part-filled round is the start of a full one, so a larger budget keeps its answers.
        full = max(count, config.per_round)
        if (pool := self._segments.draw(full * config.pool_factor, self._generator)) is None:
            return None
        return choose_queries(config.scheme, pool, full, self.reward.model.chances, asked)[:count]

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

    def save(self, outputs: Outputs) -> None:
        """Store the answers and the reward model beside the policy."""
        write_tensors(outputs.policy.with_name(PREFERENCES_FILE), Preferences(**self._columns))
        self.reward.model.save(outputs.policy.with_name(REWARD_MODEL_FILE))
