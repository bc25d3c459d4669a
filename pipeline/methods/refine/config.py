"""Settings of a round of refinement."""

from typing import Annotated

from pydantic import Field

from ...core.config import Config, Count, Episodes, Fraction, NonNegative, Positive


class RefineConfig(Config):
    episodes: Episodes = 5  # real ones that a plan asks for
    model_steps: Count = 500  # of further training for every member
    learning_rate: Positive = 2e-3  # of those
    trial_share: Annotated[float, Field(gt=0, le=0.8)] = 0.35  # of each of their minibatches
    trial_starts: Fraction = 0.1  # of imagined episodes start at a state of a trial
    drift: NonNegative = 1.5  # times the model's lasting errors on the trials, added to its steps
    iterations: Count = 60  # of the policy
    kl_first: Positive = 0.02  # its step's size falls linearly from this...
    kl_last: Positive = 0.003  # ...to this
