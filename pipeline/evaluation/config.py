"""Settings of everything that measures real returns."""

from typing import Annotated

from pydantic import Field

from ..core.config import Config, Episodes, Whole


class EvaluateConfig(Config):
    episodes: Episodes = 50
    # The return that scores 1; null takes the expert data's mean.
    expert_return: float | None = None
    sampled: bool = True  # Also evaluates the stochastic policy.
    sampled_episodes: Episodes = 10  # For the stochastic policy; at most `episodes`.
    # Real episodes per checkpoint for the oracle; 0 is off.
    oracle_episodes: Annotated[Whole, Field(le=10_000)] = 4


class MonitorConfig(Config):
    every: Whole = 0  # Iterations between real evaluations; 0 is off.
    episodes: Episodes = 50
