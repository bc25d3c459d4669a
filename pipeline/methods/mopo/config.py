"""Settings of MOPO."""

from typing import Literal

from ...core.config import Config, Count, Widths
from ...dynamics.config import BranchConfig, ProbabilisticConfig
from ...learners.config import SACConfig
from ...planning.config import MPPIConfig
from ..common.config import FinalEvaluationConfig


class MOPOConfig(Config):
    learners: list[Literal["sac"]] = []
    updates: Count = 20_000  # SAC gradient steps.
    hidden: Widths = [128, 128]  # The policy's layers.
    sac: SACConfig = SACConfig(
        learning_rate=3e-4, critic_learning_rate=1e-3, critic_hidden=[128, 128], target_rate=0.01
    )
    model: ProbabilisticConfig = ProbabilisticConfig()
    branches: BranchConfig = BranchConfig(penalty=1.5)
    evaluation: FinalEvaluationConfig = FinalEvaluationConfig()
    plans: bool = False  # Also evaluates MPPI in the learned model.
    mppi: MPPIConfig = MPPIConfig(horizon=20, iterations=1, noise=0.6)
