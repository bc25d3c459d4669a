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
    members: Annotated[Count, Field(ge=2, le=64)] = 7
    elites: Annotated[Count, Field(ge=2)] = 5  # those with the lowest holdout error, which play
    hidden: Widths = [160, 160, 160]
    steps: Count = 3000  # at most
    batch_size: BatchSize = 256  # rows per member
    learning_rate: Positive = 1e-2
    weight_decay: NonNegative = 0.02
    holdout_rows: Count = 5000  # at most
    checks: Count = 20  # of the holdout error, evenly through `steps`
    patience: Count = 5  # it stops after so many in which no member gains 1%

    @model_validator(mode="after")
    def _has_enough_members(self) -> Self:
        if self.elites > self.members:
            raise ValueError("elites should be at most members")
        return self


class EnsembleConfig(Config):
    # With `probabilistic`, only that section counts. Its other members are the held-out ones.
    kind: Literal["deterministic", "probabilistic"] = "deterministic"
    probabilistic: ProbabilisticConfig = ProbabilisticConfig()
    members: Annotated[Count, Field(ge=2, le=64)] = 4  # disagreement takes two
    # Further members, which the policy never trains in. They judge its checkpoints.
    held_out: Annotated[Whole, Field(le=64)] = 2
    hidden: Widths = [160, 160, 160, 160]
    activation: Literal["silu", "relu"] = "relu"
    mixed_precision: bool = True  # bfloat16 products, on CPUs that have instructions for them
    spread: Spread = "std"  # what inputs and targets are divided by
    saturate: bool = True  # keep predictions within limits at which the recorded sensors clip
    # Beyond the data's usual range, predict the change at its edge instead of extrapolating.
    clip_inputs: bool = False
    # Earlier steps that a member sees. null is 1 if sensors clip in many rows, and otherwise 0.
    history: Annotated[Whole, Field(le=16)] | None = None
    steps: Count = 2400
    batch_size: BatchSize = 1024  # rows per member
    expert_share: _Share = 0.03  # of those rows, for the expert's steps
    early_share: _Share = 0.05  # and for the first steps of episodes, which are few but always met
    loss: Literal["huber", "squared"] = "huber"
    optimiser: Literal["soap", "adamw", "nesterov"] = "soap"
    learning_rate: Positive = 1e-2
    weight_decay: NonNegative = 0.05
    anneal: bool = True
    max_gradient_norm: Positive | None = None  # per member

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        weights = (self.members + self.held_out) * sum(a * b for a, b in pairwise(self.hidden))
        if weights > MAX_WEIGHTS:
            raise ValueError(
                f"its members and `hidden` should make at most {MAX_WEIGHTS:,} weights"
            )
        return self


class ThresholdConfig(Config):
    # Of the members' disagreement on the logs; 1 is its maximum.
    quantile: Annotated[float, Field(gt=0, le=1)] = 0.99


class ImaginationConfig(Config):
    episodes: BatchSize = 1024  # imagined side by side; they go on from one update to the next
    steps: Count = 16  # per episode and update
    horizon: Count = 400  # or the task's own time limit, if that is shorter
    expert_starts: Fraction = 0.5  # the others start at recorded first states...
    early_starts: Fraction = 0.0  # ...or, this share of them, up to 50 steps into a logged episode
    max_uncertainty: Annotated[float, Field(ge=1)] = 1.0  # in units of the threshold
    # Each imagined step gets noise of this many standard deviations of the members' predictions.
    # A policy must then keep its balance wherever the model may be wrong.
    noise: NonNegative = 0.0
    # The noise rises from 0 towards `noise` while fewer than this share of steps end in a fall, and
    # eases when more do. null gives all of it from the start.
    fall_rate: Annotated[float, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.episodes * self.steps > MAX_SAMPLES:
            raise ValueError(f"episodes x steps should be at most {MAX_SAMPLES:,}")
        return self


class BranchConfig(Config):
    every: Count = 1000  # real steps (MBPO) or updates (MOPO) between rounds of branching
    count: BatchSize = 10_000  # branches side by side
    length: Count = 5  # steps of each, at first
    last_length: Count | None = None  # the length moves linearly to this...
    # ...between these shares of the run
    ramp: Annotated[list[Fraction], Field(min_length=2, max_length=2)] = [0.1, 0.9]
    kept_rounds: Count = 5  # SAC samples from the latest so many
    real_share: Fraction = 0.05  # of each minibatch
    penalty: NonNegative = 0.0  # times the uncertainty, taken from each imagined reward
    uncertainty: Measure = "std"  # the measure that is penalised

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
