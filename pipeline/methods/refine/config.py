"""Settings of a round of refinement."""

from typing import Annotated

from pydantic import Field

from ...core.config import BatchSize, Config, Count, Episodes, Fraction, NonNegative, Positive
from ...learners.config import SHACConfig


class RefineConfig(Config):
    episodes: Episodes = 5  # Real episodes that a plan asks for.
    model_steps: Count = 400  # Further gradient steps for every member of the model.
    model_batch_size: BatchSize = 512  # Rows per member.
    learning_rate: Positive = 2e-3  # The model's peak learning rate.
    # The trials' share of each of the model's minibatches.
    trial_share: Annotated[float, Field(gt=0, le=0.8)] = 0.4
    imagined_episodes: BatchSize = 252  # Imagined episodes that run in parallel.
    trial_starts: Fraction = 0.1  # The share of imagined episodes that start at a trial's state.
    # Imagined steps get this multiple of the model's running mean error on the new trials.
    drift: NonNegative = 1.5
    noise: NonNegative = 0.5  # Imagined steps get this multiple of its one-step errors, as noise.
    penalty: NonNegative = 0.5  # The weight (lambda) of the uncertainty in the reward.
    # Policy updates. Discrete actions take a fifth as many, by natural policy gradient.
    iterations: Count = 400
    shac: SHACConfig = SHACConfig()
    kl_first: Positive = 0.02  # The first natural gradient step's size, as a KL divergence.
    kl_last: Positive = 0.003  # The last one's size. It falls linearly.
