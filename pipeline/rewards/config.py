"""Settings of the imitation rewards."""

from typing import Annotated, Literal

from pydantic import Field

from ..core.config import (
    BatchSize,
    Config,
    Count,
    Decay,
    Fraction,
    NonNegative,
    Positive,
    Whole,
    Widths,
)

RewardInput = Literal["s", "sa", "ss", "sas"]


class RewardConfig(Config):
    # mixed is the mean of mmd and nearest. The others are for ablations and the `original` preset.
    kind: Literal["mixed", "mmd", "nearest", "constant"] = "mixed"
    input: RewardInput = "sa"  # which of state, action and next state are matched
    penalty_weight: Fraction = 0.1
    # positive: imitation, never negative, times (1 - weight x uncertainty), so falling never pays.
    # published: -(1 - weight) x clip(cost, -1, 0) - weight x uncertainty.
    form: Literal["positive", "published"] = "positive"
    features: Annotated[Count, Field(le=65_536)] = 512
    bandwidth_quantile: Annotated[float, Field(gt=0, le=1)] = 0.3  # of distances among expert pairs
    min_bandwidth: NonNegative = 0.5  # times the square root of the input's width
    feature_memory: Decay = 0.8  # of the moving average of the policy's mean features


class DiscriminatorConfig(Config):
    # With D its chance for "expert": -log(1 - D), which pays for staying up; log D, which pays for
    # ending soon; or their sum, the logit. `constant` is a control that ignores the expert.
    reward: Literal["positive", "negative", "logit", "constant"] = "positive"
    hidden: Widths = [100, 100]
    learning_rate: Positive = 1e-3
    batch_size: BatchSize = 256
    gradient_penalty: NonNegative = 10.0
    epochs: Annotated[Positive, Field(le=1000)] = 1.0  # passes over each rollout
    warmup_updates: Whole = 10  # the first rollouts...
    warmup_epochs: Annotated[Positive, Field(le=1000)] = 10.0  # ...get this many
