"""Settings of the planners."""

from typing import Annotated

from pydantic import Field

from ..core.config import BatchSize, Config, Count, Decay, Fraction, NonNegative, Positive, Widths


class MPPIConfig(Config):
    horizon: Annotated[Count, Field(le=1000)] = 48  # steps in a plan
    samples: Annotated[Count, Field(le=10_000)] = 24  # plans that are tried in each iteration
    iterations: Count = 3  # for each action
    noise: Positive = 0.4  # its std, with action bounds of -1 and 1
    smoothing: Decay = 0.8  # the noise's correlation from one step to the next
    temperature: Positive = 0.05  # of scores scaled to span 0 to 1
    discount: Fraction = 0.99


class ValueConfig(Config):
    members: Annotated[Count, Field(ge=2, le=64)] = 6
    hidden: Widths = [64, 64]
    scale: Positive = 10.0  # of the nets' outputs
    prior_weight: NonNegative = 1.0  # of each member's frozen random net
    kappa: Positive = 0.01  # near 0 the terminal value is the members' mean; large, their maximum
    lookahead: Count = 64  # real rewards in a target, at most
    memory: Count = 1000  # the latest so many real steps are learned from
    every: Count = 4  # real steps between...
    steps: Count = 16  # ...so many minibatches
    batch_size: BatchSize = 32
    learning_rate: Positive = 1e-3


class PriorConfig(Config):
    hidden: Widths = [128, 128]
    trusted_share: Annotated[Fraction, Field(gt=0)] = 0.8  # a plan's end is barely optimised
    memory: Annotated[Count, Field(le=10**7)] = 10_000
    every: Count = 4
    steps: Count = 32
    batch_size: BatchSize = 128
    learning_rate: Positive = 1e-3


class AdaptiveConfig(Config):
    """The first two are in units of value, so they depend on the reward's size."""

    std_limit: NonNegative = 8.0  # if the members differ more about the present, plan in full
    error_limit: NonNegative = 25.0  # else as far as the last Bellman error above this
    first_gain: float = 0.01  # plan at all if the last plan beats the prior by this share
    later_gain: float = 0.05  # and go on while an iteration gains this share
    persistence: Fraction = 0.2  # the chance of going on regardless
