"""Settings of everything that measures real returns."""

from typing import Annotated

from pydantic import Field

from ..core.config import Config, Episodes, Whole


class EvaluateConfig(Config):
    episodes: Episodes = 50
    expert_return: float | None = None  # for scores, instead of the expert data's mean return
    sampled: bool = True  # also measure each policy with its exploration noise
    # Episodes per checkpoint in the search for the oracle's pick; 0 measures no other checkpoint.
    oracle_episodes: Annotated[Whole, Field(le=10_000)] = 4


class MonitorConfig(Config):
    every: Whole = 0  # iterations between measurements; 0 is off
    episodes: Episodes = 50
