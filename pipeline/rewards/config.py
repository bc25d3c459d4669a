"""Settings of the learned rewards."""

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
Scheme = Literal[
    "uniform", "disagreement", "entropy", "coverage", "disagreement_coverage", "entropy_coverage"
]
ScriptedName = Literal["oracle", "noisy", "mistake", "skip", "equal", "myopic"]


class RewardConfig(Config):
    # mixed is a weighted mean of mmd and nearest. The others are for ablations and `original`.
    kind: Literal["mixed", "mmd", "nearest", "constant"] = "mixed"
    nearest_share: Fraction = 0.2  # of the mixed reward
    input: RewardInput = "sa"  # which of state, action and next state are matched
    penalty_weight: Fraction = 0.1  # pessimism where the members disagree
    # Taken from the reward for each unit by which the uncertainty passes `tolerated_uncertainty`.
    excess_penalty: NonNegative = 0.5
    tolerated_uncertainty: Annotated[float, Field(ge=1)] = 1.5
    # positive: imitation, never negative, times (1 - weight x uncertainty), so a fall does not pay.
    # published: -(1 - weight) x clip(cost, -1, 0) - weight x uncertainty.
    form: Literal["positive", "published"] = "positive"
    features: Annotated[Count, Field(le=65_536)] = 512  # random Fourier features of the MMD
    bandwidth_quantile: Annotated[float, Field(gt=0, le=1)] = 0.3  # of distances among expert pairs
    min_bandwidth: NonNegative = 0.5  # times the square root of the input's width
    feature_memory: Decay = 0.8  # of the moving average of the policy's mean features
    # The MMD's witness is whitened by the features' covariance, plus this share of its trace on the
    # diagonal. It is not with null, the published form, or over 4,096 features.
    whitening_ridge: Annotated[float, Field(ge=1e-5)] | None = 0.01


class DiscriminatorConfig(Config):
    # With D its chance for "expert": -log(1 - D), which pays for staying up; log D, which pays for
    # ending soon; or their sum, the logit. `constant` is a control that ignores the expert.
    reward: Literal["positive", "negative", "logit", "constant"] = "positive"
    hidden: Widths = [100, 100]
    learning_rate: Positive = 1e-3
    batch_size: BatchSize = 256
    gradient_penalty: NonNegative = 10.0  # the weight of keeping its slope near 1
    epochs: Annotated[Positive, Field(le=1000)] = 1.0  # passes over each rollout
    warmup_updates: Whole = 10  # the first rollouts...
    warmup_epochs: Annotated[Positive, Field(le=1000)] = 10.0  # ...get this many


class RewardModelConfig(Config):
    members: Annotated[Count, Field(le=64)] = 3
    hidden: Widths = [64, 64]
    output: Literal["tanh", "sigmoid", "relu"] = "tanh"
    learning_rate: Positive = 1e-3
    batch_size: BatchSize = 32  # pairs
    # A round makes whole passes over all labels, until it has reached any one of these:
    epochs: Count = 100
    steps: Count = 200  # minibatches
    enough_accuracy: Fraction = 0.97  # on the labels that prefer one side
    label_smoothing: Fraction = 0.0


class ScriptedConfig(Config):
    """The oracle. The method's presets.yaml says how each other labeller differs."""

    rationality: Positive | None = None  # times its lead, the log-odds of a choice; null is sure
    memory: Fraction = 1.0  # each step counts this much of the next
    mistakes: Fraction = 0.0  # the share of choices that are flipped
    # In units of a recent segment's mean return:
    skip: NonNegative = 0.0  # no answer unless one of the two returns more than this
    equal: NonNegative = 0.0  # they are equal if they differ by less
