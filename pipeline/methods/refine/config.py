"""Settings of a round of refinement."""

from typing import Annotated

from pydantic import Field

from ...core.config import BatchSize, Config, Count, Episodes, Fraction, NonNegative, Positive
from ...learners.config import SHACConfig


class RefineConfig(Config):
    episodes: Episodes = 5  # real ones that a plan asks for
    model_steps: Count = 400  # of further training for every member
    model_batch_size: BatchSize = 512  # rows per member
    learning_rate: Positive = 2e-3  # of those
    trial_share: Annotated[float, Field(gt=0, le=0.8)] = 0.4  # of each of their minibatches
    imagined_episodes: BatchSize = 252  # side by side
    trial_starts: Fraction = 0.1  # of them start at a state of a trial
    drift: NonNegative = 1.5  # times the model's lasting errors on the trials, added to its steps
    noise: NonNegative = 0.5  # times its single errors, likewise
    penalty: NonNegative = 0.5  # times the uncertainty, taken from each reward
    iterations: Count = 400  # of the policy
    shac: SHACConfig = SHACConfig()
    # Discrete actions take natural policy gradients instead, and a fifth as many.
    kl_first: Positive = 0.02  # their step's size falls linearly from this...
    kl_last: Positive = 0.003  # ...to this
