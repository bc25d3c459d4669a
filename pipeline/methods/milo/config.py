"""Settings of MILO's policy optimisation."""

from typing import Annotated, Literal

from pydantic import Field

from ...core.config import BatchSize, Config, Count, Decay, Fraction, Positive, Whole
from ...dynamics.config import ImaginationConfig
from ...learners.config import CriticConfig, NPGConfig, PPOConfig


class SelectionConfig(Config):
    # What is delivered: the checkpoint with the best selection score (imagined) or the last one; or
    # with cautious, a clone instead of the first of these unless that does clearly better.
    rule: Literal["cautious", "imagined", "last"] = "cautious"
    episodes: BatchSize = 32  # imagined for each checkpoint
    steps: Count = 1000  # in each of them, or the task's time limit if that is shorter
    noise_share: Fraction = 0.5  # of `imagination.noise`, which not every task's training reaches
    distrust: Fraction = 0.2  # the weight that a step past the threshold loses
    # Further candidates: the optimised policy trains on under each of these cloning weights in
    # turn, which do not fade, for a twentieth of `iterations` each.
    cloning_weights: Annotated[list[Positive], Field(max_length=8)] = [0.3, 3.0]
    iql_updates: Whole = 0  # above 0, SEABO's policy after so many updates is a candidate too


class OptimizeConfig(Config):
    iterations: Count = 200
    inner_steps: Count = 1  # policy steps per iteration, each on fresh samples
    averaging: Decay = 0.9  # checkpoints hold this moving average of the weights
    checkpoint_every: Count = 20  # the optimised policy is one of these checkpoints, or the last
    selection: SelectionConfig = SelectionConfig()
    imagination: ImaginationConfig = ImaginationConfig(early_starts=0.5, max_uncertainty=10.0)
    learner: Literal["npg", "ppo"] = "npg"
    npg: NPGConfig = NPGConfig(
        kl_first=0.06,
        kl_last=0.01,
        cloning_fade=1.0,
        min_log_std=-1.6,
        critic=CriticConfig(mixed_precision=True),
    )
    ppo: PPOConfig = PPOConfig(
        learning_rate=1e-3,
        epochs=3,
        batch_size=2048,
        cloning_fade=1.0,
        min_log_std=-1.6,
        critic=CriticConfig(mixed_precision=True),
    )
