"""Settings of data collection and preparation."""

from typing import Annotated

from pydantic import Field

from ..core.config import Config, Count

DataPath = Annotated[str, Field(min_length=1)]


class CollectConfig(Config):
    offline_steps: Annotated[Count, Field(le=10**8)] = 200_000  # at least; episodes are kept whole
    expert_episodes: Annotated[Count, Field(le=10_000)] = 50


class DataConfig(Config):
    offline: DataPath | None = None
    expert: DataPath | None = None
    expert_samples: Annotated[Count, Field(ge=2)] = 100
    expert_trajectories: Count | None = None  # the first so many episodes, instead of pairs
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.05
