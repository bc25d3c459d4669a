"""Settings of the learned model and of imagined episodes."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..core.config import BatchSize, Config, Count, Fraction, NonNegative, Positive, Whole, Widths
from ..core.statistics import Spread

MAX_WEIGHTS = 500_000_000  # Training holds about eight numbers for each.
MAX_SAMPLES = 10_000_000  # per policy step; they are all held in memory
# The largest norm of a member's predicted std; the largest distance of a member's mean from the
# ensemble's; or the root of the means' variance, averaged over outcomes.
Measure = Literal["std", "distance", "variance"]
_Share = Annotated[float, Field(ge=0, le=0.5)]


class ProbabilisticConfig(Config):
    members: Annotated[Count, Field(ge=2, le=64)] = 7  # Ensemble size.
    elites: Annotated[Count, Field(ge=2)] = 5  # Best members on the holdout, used for rollouts.
    hidden: Widths = [160, 160, 160]
    steps: Count = 3000  # Maximum minibatches.
    batch_size: BatchSize = 256  # Rows per member.
    learning_rate: Positive = 1e-2
    weight_decay: NonNegative = 0.02
    holdout_rows: Count = 5000  # Maximum validation rows.
    checks: Count = 20  # Validations during training.
    patience: Count = 5  # Early stopping: checks in which no member gains 1%.

    @model_validator(mode="after")
    def _has_enough_members(self) -> Self:
        if self.elites > self.members:
            raise ValueError("elites should be at most members")
        return self


class EnsembleConfig(Config):
    # `probabilistic` reads only its own section, and holds out its non-elite members.
    kind: Literal["deterministic", "probabilistic"] = "deterministic"
    probabilistic: ProbabilisticConfig = ProbabilisticConfig()
    members: Annotated[Count, Field(ge=2, le=64)] = 4  # Ensemble size.
    held_out: Annotated[Whole, Field(le=64)] = 2  # Extra members that only judge policies.
    hidden: Widths = [160, 160, 160, 160]
    activation: Literal["silu", "relu"] = "relu"
    linear: bool = False  # The members correct a linear model, as they always do with a history.
    mixed_precision: bool = True  # Uses bfloat16 if the CPU supports it.
    spread: Spread = "std"  # The scale that normalises inputs and targets.
    saturate: bool = True  # Keeps predictions within the limits at which sensors clip.
    # Earlier steps that the model sees; null is 1 if sensors often clip, otherwise 0.
    history: Annotated[Whole, Field(le=16)] | None = None
    steps: Count = 2400
    # Fewer steps are taken if they would pass over the logs more often than this.
    max_passes: Positive | None = None
    # Further updates on its own rollouts, as a share of `steps`.
    rollout_share: Fraction = 0.0
    batch_size: BatchSize = 1024  # Rows per member.
    expert_share: _Share = 0.03  # Batch share of expert steps.
    early_share: _Share = 0.05  # Batch share of episodes' first steps.
    loss: Literal["huber", "squared"] = "huber"
    optimiser: Literal["soap", "adamw", "nesterov"] = "soap"
    learning_rate: Positive = 1e-2
    weight_decay: NonNegative = 0.05
    anneal: bool = True
    max_gradient_norm: Positive | None = None  # Gradient clipping, per member.

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        weights = (self.members + self.held_out) * sum(a * b for a, b in pairwise(self.hidden))
        if weights > MAX_WEIGHTS:
            raise ValueError(
                f"its members and `hidden` should make at most {MAX_WEIGHTS:,} weights"
            )
        return self


class ThresholdConfig(Config):
    # The quantile of disagreement on the logs that counts as uncertainty 1.
    quantile: Annotated[float, Field(gt=0, le=1)] = 0.99
    # The threshold is at least this quantile of the disagreement on the expert's pairs; 0 is off.
    expert_quantile: Fraction = 0.0


class ImaginationConfig(Config):
    episodes: BatchSize = 1024  # Parallel model rollouts, continued across updates.
    steps: Count = 16  # Steps per rollout and update.
    horizon: Count = 400  # Maximum episode length (H) in the model.
    expert_starts: Fraction = 0.5  # Share of episodes that start at an expert state.
    # Share of the others that start up to 50 steps into a logged episode.
    early_starts: Fraction = 0.0
    max_uncertainty: Annotated[float, Field(ge=1)] = 1.0  # Cap, in units of the threshold.
    averaged: bool = False  # The members' mean plays, and not one member for each episode.
    # Transition noise, in standard deviations of the members' predictions.
    noise: NonNegative = 0.0
    # The noise rises from 0 while a smaller share of steps terminates; null keeps it constant.
    fall_rate: Annotated[float, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.episodes * self.steps > MAX_SAMPLES:
            raise ValueError(f"episodes x steps should be at most {MAX_SAMPLES:,}")
        return self


class BranchConfig(Config):
    every: Count = 1000  # Real steps (MBPO) or updates (MOPO) between rounds.
    count: BatchSize = 10_000  # Model rollouts per round (M).
    length: Count = 5  # Rollout length (k or h) at the start.
    last_length: Count | None = None  # Final rollout length.
    # Shares of the run between which the length changes.
    ramp: Annotated[list[Fraction], Field(min_length=2, max_length=2)] = [0.1, 0.9]
    kept_rounds: Count = 5  # Rounds kept in the model buffer.
    real_share: Fraction = 0.05  # Real ratio: batch share of real steps.
    penalty: NonNegative = 0.0  # MOPO's uncertainty penalty (lambda).
    uncertainty: Measure = "std"  # The penalised measure.

    @property
    def capacity(self) -> int:
        return self.kept_rounds * self.count * max(self.length, self.last_length or 0)

    def length_at(self, progress: float) -> int:
        start, end = self.ramp
        share = (
            1.0
            if progress >= end
            else 0.0
            if progress <= start
            else (progress - start) / (end - start)
        )
        return round(self.length + share * ((self.last_length or self.length) - self.length))

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.capacity > MAX_SAMPLES:
            raise ValueError(f"kept_rounds x count x length should be at most {MAX_SAMPLES:,}")
        if self.ramp[0] > self.ramp[1]:
            raise ValueError("ramp should rise")
        return self
