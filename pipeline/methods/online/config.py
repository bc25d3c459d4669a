"""Settings of online learning on a simulator's reward."""

from typing import Annotated

from pydantic import Field

from ...core.config import Config, Fraction, Whole
from ...learners.config import SACConfig
from ..common.config import LearnerName, LearningConfig


class GradesConfig(Config):
    steps: Annotated[Whole, Field(le=10**8)] = 50_000  # at least, in each set; 0 writes no data
    medium_share: Fraction = 0.4  # of the way from the random return to the expert's


class OnlineConfig(LearningConfig):
    family = "online"
    apart_from_training = ("grades",)

    learners: list[LearnerName] = []  # type: ignore[assignment]
    grades: GradesConfig = GradesConfig()
    sac: SACConfig = SACConfig()
