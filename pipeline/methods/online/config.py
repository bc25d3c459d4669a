"""Settings of online learning on a simulator's reward."""

from typing import Annotated

from pydantic import Field

from ...core.config import Config, Fraction, Whole
from ...learners.config import SACConfig
from ..common.config import LearnerName, LearningConfig


class GradesConfig(Config):
    steps: Annotated[Whole, Field(le=10**8)] = 50_000  # Minimum steps per data set; 0 writes none.
    medium_share: Fraction = 0.4  # Level of `medium`, from random (0) to expert (1).


class OnlineConfig(LearningConfig):
    learners: list[LearnerName] = []  # type: ignore[assignment]
    grades: GradesConfig = GradesConfig()
    sac: SACConfig = SACConfig()
