"""Settings of MILO's policy optimisation."""

from typing import Annotated, Literal

from pydantic import Field

from ...core.config import BatchSize, Config, Count, Decay, Fraction, Positive, Whole
from ...dynamics.config import ImaginationConfig
from ...learners.config import CriticConfig, NPGConfig, PPOConfig


class SelectionConfig(Config):
    # Delivers the best candidate (`cautious`), the best checkpoint (`imagined`) or the last.
    rule: Literal["cautious", "imagined", "last"] = "cautious"
    episodes: BatchSize = 32  # Model rollouts per checkpoint.
    steps: Count = 1000  # Maximum length of those rollouts.
    noise_share: Fraction = 0.5  # Share of `imagination.noise` in those rollouts.
    distrust: Fraction = 0.2  # Weight lost by a step above the uncertainty threshold.
    # Early stopping: checkpoints in a row that score like the expert but gain nothing; null is off.
    patience: Count | None = 3
    # Constant BC weights of the `near_clone` candidates.
    cloning_weights: Annotated[list[Positive], Field(max_length=8)] = [0.3, 3.0]
    iql_updates: Whole = 0  # IQL updates of a SEABO candidate; 0 is off.


class OptimizeConfig(Config):
    iterations: Count = 200  # At most; see `selection.patience`.
    inner_steps: Count = 1  # Policy updates per iteration, each on fresh samples.
    averaging: Decay = 0.9  # Decay of the weights' exponential moving average (EMA).
    checkpoint_every: Count = 20  # Iterations between checkpoints.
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
