"""Settings of planning in a run without resets."""

from typing import Annotated, Literal

from pydantic import Field

from ...core.config import BatchSize, Config, Count, Widths
from ...learners.config import CriticConfig, GradientConfig, LogStd, PPOConfig
from ...planning.config import AdaptiveConfig, MPPIConfig, PriorConfig, ValueConfig

_CRITIC = CriticConfig(hidden=[64, 64], steps=10, batch_size=256)


class RolloutLearnerConfig(Config):
    """VPG and PPO learn from simulated rollouts that start at the present state."""

    rollouts: BatchSize = 16
    steps: Annotated[Count, Field(le=1000)] = 32
    hidden: Widths = [64, 64]
    log_std: LogStd = -0.8


class PlanningConfig(Config):
    learners: list[Literal["mppi", "polo", "aop", "vpg", "ppo"]] = []
    scene: str = "hopper"  # `hopper`, `maze`, `changing_maze` or your module:name.
    steps: Count = 2000  # Length of the run.
    # Each applies for an equal part of the run.
    goals: Annotated[list[float], Field(min_length=1)] = [1.5, 2.5, 1.0, 3.0]
    mppi: MPPIConfig = MPPIConfig()
    values: ValueConfig = ValueConfig()
    prior: PriorConfig = PriorConfig()
    adaptive: AdaptiveConfig = AdaptiveConfig()
    rehearsal: RolloutLearnerConfig = RolloutLearnerConfig()
    vpg: GradientConfig = GradientConfig(
        learning_rate=3e-3, anneal=False, min_log_std=-1.6, max_log_std=-0.2, critic=_CRITIC
    )
    ppo: PPOConfig = PPOConfig(
        learning_rate=1e-3,
        anneal=False,
        epochs=8,
        batch_size=None,
        min_log_std=-1.6,
        max_log_std=-0.2,
        critic=_CRITIC,
    )

    def goal_at(self, step: int) -> float:
        return self.goals[step * len(self.goals) // self.steps]
