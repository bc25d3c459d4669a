"""Settings of everything that measures real returns."""

from typing import Annotated

from pydantic import Field

from ..core.config import Config, Count, Whole

Episodes = Annotated[Count, Field(le=10_000)]


class EvaluateConfig(Config):
    episodes: Episodes = 50
    expert_return: float | None = None  # for scores, instead of the expert data's mean return


class MonitorConfig(Config):
    every: Whole = 0  # iterations between measurements; 0 is off
    episodes: Episodes = 50
