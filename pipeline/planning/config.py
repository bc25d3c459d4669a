"""Settings of the planners."""

from typing import Annotated

from pydantic import Field

from ..core.config import BatchSize, Config, Count, Decay, Fraction, NonNegative, Positive, Widths


class MPPIConfig(Config):
    horizon: Annotated[Count, Field(le=1000)] = 48  # Planning horizon (H).
    samples: Annotated[Count, Field(le=10_000)] = 24  # Sampled plans per iteration (K).
    iterations: Count = 3  # Iterations per action.
    noise: Positive = 0.4  # Sampling noise (sigma).
    smoothing: Decay = 0.8  # Correlation of the noise between steps.
    temperature: Positive = 0.05  # Softmax temperature (lambda), for returns scaled to span 0 to 1.
    discount: Fraction = 0.99  # Discount factor (gamma).


class ValueConfig(Config):
    members: Annotated[Count, Field(ge=2, le=64)] = 6  # Ensemble size.
    hidden: Widths = [64, 64]
    scale: Positive = 10.0  # Output scale.
    prior_weight: NonNegative = 1.0  # Weight of the randomised prior (beta).
    # Optimism: near 0 takes the members' mean, and large values their maximum.
    kappa: Positive = 0.01
    lookahead: Count = 64  # Maximum n of the n-step targets.
    memory: Count = 1000  # Replay buffer capacity.
    every: Count = 4  # Real steps between updates.
    steps: Count = 16  # Minibatches per update.
    batch_size: BatchSize = 32
    learning_rate: Positive = 1e-3


class PriorConfig(Config):
    hidden: Widths = [128, 128]
    # Share of each plan that is cloned, since its end is barely optimised.
    trusted_share: Annotated[Fraction, Field(gt=0)] = 0.8
    memory: Annotated[Count, Field(le=10**7)] = 10_000  # Replay buffer capacity.
    every: Count = 4  # Real steps between updates.
    steps: Count = 32
    batch_size: BatchSize = 128
    learning_rate: Positive = 1e-3


class AdaptiveConfig(Config):
    """The first two are in units of value, so they depend on the reward's size."""

    std_limit: NonNegative = 8.0  # Above this std of the values, AOP plans the full horizon.
    error_limit: NonNegative = 25.0  # Otherwise it plans up to the last Bellman error above this.
    first_gain: float = 0.01  # Relative gain over the prior needed to start planning.
    later_gain: float = 0.05  # Relative gain needed for another iteration.
    persistence: Fraction = 0.2  # Probability of planning regardless.
    min_horizon: Count = 1  # The horizon is never shortened below this.
    # Whether a plan's score ends with the learned value. If not, values only set the horizon.
    terminal_value: bool = True
