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
    # `mixed` averages `mmd` and `nearest`; the others are for ablations.
    kind: Literal["mixed", "mmd", "nearest", "constant"] = "mixed"
    # What is matched: state (s), action (a), next state (second s). null is `sa`, `ss` for an
    # expert without actions, and `s` where there are inputs or only isolated states.
    input: RewardInput | None = None
    penalty_weight: Fraction = 0.1  # Pessimism weight (lambda).
    # Penalty per unit of uncertainty above `tolerated_uncertainty`.
    excess_penalty: NonNegative = 0.5
    tolerated_uncertainty: NonNegative = 1.5
    survival_bonus: NonNegative = 0.0  # Paid at every step, so that no penalty makes a fall pay.
    # `positive` is imitation x (1 - lambda x uncertainty). `published` is -(1 - lambda) x
    # clip(cost, -1, 0) - lambda x uncertainty.
    form: Literal["positive", "published"] = "positive"
    features: Annotated[Count, Field(le=65_536)] = 512  # Random Fourier features of the MMD.
    # Kernel bandwidth, as a quantile of distances between expert pairs.
    bandwidth_quantile: Annotated[float, Field(gt=0, le=1)] = 0.3
    min_bandwidth: NonNegative = 0.5  # Multiplied by the square root of the input's width.
    feature_memory: Decay = 0.8  # Moving-average decay of the policy's mean features.
    # Ridge for whitening the MMD, as a share of the covariance's trace. Whitening is off with null,
    # the published form, or over 4,096 features.
    whitening_ridge: Annotated[float, Field(ge=1e-5)] | None = 0.01


class DiscriminatorConfig(Config):
    # With D the probability of "expert": -log(1 - D), log D, their sum, or a constant.
    reward: Literal["positive", "negative", "logit", "constant"] = "positive"
    hidden: Widths = [100, 100]
    learning_rate: Positive = 1e-3
    batch_size: BatchSize = 256
    gradient_penalty: NonNegative = 10.0  # Gradient penalty weight (lambda).
    epochs: Annotated[Positive, Field(le=1000)] = 1.0  # Passes over each rollout.
    warmup_updates: Whole = 10  # Initial rollouts that get `warmup_epochs` instead.
    warmup_epochs: Annotated[Positive, Field(le=1000)] = 10.0


class RewardModelConfig(Config):
    members: Annotated[Count, Field(le=64)] = 3  # Ensemble size.
    hidden: Widths = [64, 64]
    output: Literal["tanh", "sigmoid", "relu"] = "tanh"
    learning_rate: Positive = 1e-3
    batch_size: BatchSize = 32  # Pairs of segments.
    epochs: Count = 100  # Maximum passes per round.
    steps: Count = 200  # A round stops after the pass that reaches this many minibatches.
    # It also stops at this accuracy on labels that prefer one side.
    enough_accuracy: Fraction = 0.97
    label_smoothing: Fraction = 0.0


class PessimismConfig(Config):
    """The penalties are in units in which the learned reward of logged steps spans 0 to 1."""

    # Penalty (lambda) per unit of the dynamics ensemble's uncertainty above its threshold.
    dynamics_penalty: NonNegative = 0.5
    reward_penalty: NonNegative = 1.0  # Penalty per std among the reward model's members.
    distance_penalty: NonNegative = 1.0  # Penalty per unit of distance outside the logs' states.


class ScriptedConfig(Config):
    """The defaults are the oracle's. methods/preferences/labellers.yaml has the others'."""

    rationality: Positive | None = None  # Bradley-Terry rationality (beta); null is deterministic.
    memory: Fraction = 1.0  # Myopic discount (gamma).
    mistakes: Fraction = 0.0  # Probability of a flipped answer (epsilon).
    skip: NonNegative = 0.0  # Skip threshold, in units of a recent segment's mean return.
    equal: NonNegative = 0.0  # Tie threshold, in the same units.
