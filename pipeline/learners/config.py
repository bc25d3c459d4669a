"""Settings of the update rules."""

from typing import Annotated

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

LogStd = Annotated[float, Field(ge=-10, le=2)]


class CloningConfig(Config):
    hidden: Widths = [64, 64]
    steps: Count = 1500
    batch_size: BatchSize = 256
    learning_rate: Positive = 3e-3
    weight_decay: NonNegative = 0.0
    anneal: bool = True
    expert_share: Fraction = 0.0  # of each minibatch; the rest is offline data
    expert_input_noise: NonNegative = 0.0  # std, in standardised units; smooths between few pairs


class CriticConfig(Config):
    hidden: Widths = [128, 128]
    mixed_precision: bool = False  # as the ensemble's
    steps: Annotated[Count, Field(le=10_000)] = 40  # minibatches per update
    batch_size: BatchSize = 512
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 0.0


class ActorCriticConfig(Config):
    discount: Decay = 0.99
    trace_decay: Fraction = 0.95  # GAE's lambda
    min_log_std: LogStd = -2.0
    critic: CriticConfig = CriticConfig()


class NPGConfig(ActorCriticConfig):
    kl_first: Positive = 0.05  # the step's size as a KL divergence, falling linearly...
    kl_last: Positive = 0.005  # ...to this
    cg_steps: Count = 10
    damping: Positive = 1e-2
    fisher_rows: Count | None = 2048  # rows that estimate the Fisher matrix; null for all
    cloning_weight: NonNegative = 0.1  # of the demonstrations' mean log-likelihood
    cloning_fade: Fraction = 0.0  # the share of that weight that is gone by the last iteration


class PPOConfig(ActorCriticConfig):
    learning_rate: Positive = 5e-4  # falls linearly to zero
    epochs: Count = 8
    batch_size: BatchSize = 512
    clip: Positive = 0.2
    max_gradient_norm: Positive = 0.5
    critic: CriticConfig = CriticConfig(steps=100, batch_size=256)


class WarmstartConfig(CloningConfig):
    steps: Whole = 1500  # 0 starts from random weights
    expert_share: Fraction = 0.3
    expert_input_noise: NonNegative = 0.15
    log_std: LogStd = -1.0  # replaces the cloned one, so that optimisation explores


class BaselinesConfig(Config):
    bc_expert: CloningConfig = CloningConfig(steps=3000, weight_decay=0.3, expert_share=1.0)
    bc_offline: CloningConfig = CloningConfig(steps=5000)
    bc_both: CloningConfig = CloningConfig(steps=5000, expert_share=0.3, expert_input_noise=0.15)
