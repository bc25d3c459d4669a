"""Settings of MILO's policy optimisation."""

from typing import Literal

from ...core.config import BatchSize, Config, Count, Decay, Fraction
from ...dynamics.config import ImaginationConfig
from ...learners.config import CriticConfig, NPGConfig, PPOConfig


class SelectionConfig(Config):
    # What is delivered: the checkpoint with the best selection score (imagined) or the last one; or
    # with cautious, a clone instead of the first of these unless that does clearly better.
    rule: Literal["cautious", "imagined", "last"] = "cautious"
    episodes: BatchSize = 64  # imagined for each checkpoint
    noise_share: Fraction = 0.5  # of `imagination.noise`, which not every task's training reaches
    distrust: Fraction = 0.2  # the weight that a step past the threshold loses


class OptimizeConfig(Config):
    iterations: Count = 240
    inner_steps: Count = 1  # policy steps per iteration, each on fresh samples
    averaging: Decay = 0.9  # checkpoints hold this moving average of the weights
    checkpoint_every: Count = 20  # the optimised policy is one of these checkpoints, or the last
    selection: SelectionConfig = SelectionConfig()
    imagination: ImaginationConfig = ImaginationConfig()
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
