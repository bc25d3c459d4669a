"""Settings of a round of refinement."""

from typing import Annotated

from pydantic import Field

from ...core.config import Config, Count, Episodes, Positive


class RefineConfig(Config):
    episodes: Episodes = 5  # Real episodes that a plan asks for.
    model_steps: Count = 400  # Further gradient steps for every member of the model.
    learning_rate: Positive = 2e-3  # The model's peak learning rate.
    # The trials' share of each of the model's minibatches.
    trial_share: Annotated[float, Field(gt=0, le=0.8)] = 0.4
    # Policy updates. Discrete actions take a fifth as many, by natural policy gradient.
    iterations: Count = 400
