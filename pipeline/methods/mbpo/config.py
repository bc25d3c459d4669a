"""Settings of MBPO."""

from typing import Literal

from ...dynamics.config import BranchConfig, ProbabilisticConfig
from ...learners.config import SACConfig
from ..common.config import LearningConfig


class MBPOConfig(LearningConfig):
    learners: list[Literal["sac"]] = []  # type: ignore[assignment]
    sac: SACConfig = SACConfig()
    model: ProbabilisticConfig = ProbabilisticConfig(
        hidden=[128, 128, 128], steps=200, checks=4, holdout_rows=1000
    )
    branches: BranchConfig = BranchConfig(every=250, count=10_000, length=1, kept_rounds=4)
