"""Settings of learning from preferences."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ...core.config import Config, Count, Whole
from ...rewards.config import RewardModelConfig, Scheme, ScriptedConfig, ScriptedName
from ..common.config import LearningConfig

# With no `queries.every`, the last round falls this far through the steps after pre-training.
_ASKING_SHARE = 0.7
LABELLERS = Path(__file__).with_name("labellers.yaml")
Teacher = Literal[ScriptedName, "human"]


class PretrainingConfig(Config):
    steps: Whole = 32_000  # Unsupervised steps, out of `steps`; at least one rollout.
    epochs: Count | None = 20  # Replaces `ppo.epochs`.
    neighbour: Count = 5  # k of the k-NN state entropy reward.


class AskingConfig(Config):
    """What queries have in common, whether their clips are simulated or logged."""

    scheme: Scheme = "disagreement"
    # Total queries (feedback budget), including skipped ones.
    budget: Annotated[Count, Field(le=10**6)] = 1400
    per_round: Annotated[Count, Field(le=10**5)] = 100
    segment_length: Count = 50  # Steps per clip (H).
    pool_factor: Annotated[Count, Field(le=1000)] = 10  # Candidates per query.

    def conflicts(self, reward_model: RewardModelConfig) -> Iterator[str]:
        if self.scheme.startswith("disagreement") and reward_model.members < 2:
            yield f"reward_model.members: the scheme {self.scheme} needs at least 2"


class QueriesConfig(AskingConfig):
    every: Count | None = None  # Steps between rounds; null spreads them over the run.
    kept_steps: Count = 100_000  # Recent steps that segments are drawn from.


class PageConfig(Config):
    port: Annotated[Whole, Field(le=65_535)] = 0  # 0 takes a free port.
    size: Annotated[Whole, Field(ge=32, le=1024)] = 320  # A video's size in pixels.
    # The columns to plot instead of a video. Those in an inner list share a plot. With null, all
    # are plotted if there is nothing to render.
    signals: Annotated[list[str | list[str]], Field(min_length=1)] | None = None


class PreferencesConfig(LearningConfig):
    learners: list[Literal["ppo"]] = []  # type: ignore[assignment]
    teacher: Teacher = "oracle"  # The preference labeller.
    scripted: ScriptedConfig = ScriptedConfig()
    page: PageConfig = PageConfig()
    pretraining: PretrainingConfig = PretrainingConfig()
    queries: QueriesConfig = QueriesConfig()
    reward_model: RewardModelConfig = RewardModelConfig()

    @property
    def pretraining_rollouts(self) -> int:
        return max(1, math.ceil(self.pretraining.steps / self.rollout_size))

    @property
    def kept_steps(self) -> int:
        """Return how many of each environment's latest steps segments are drawn from."""
        wanted = min(self.queries.kept_steps, self.total_steps)
        return max(math.ceil(wanted / self.envs), self.queries.segment_length)

    def queries_due(self, rollouts: int) -> int:
        """Count the queries that should have been asked once so many rollouts are done."""
        queries, since = self.queries, rollouts - self.pretraining_rollouts
        if since < 0:
            return 0
        if queries.every:
            rounds = since * self.rollout_size // queries.every
        else:
            span = int(_ASKING_SHARE * (self.rollouts - self.pretraining_rollouts))
            later = math.ceil(queries.budget / queries.per_round) - 1
            rounds = since * later // span if span else later
        return min(queries.budget, (1 + rounds) * queries.per_round)
