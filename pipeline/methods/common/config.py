"""Settings that the methods which learn on a simulator share. presets.yaml has each task's own."""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ...core.config import Config, Count, Episodes, Whole, Widths
from ...learners.config import (
    ACKTRConfig,
    CriticConfig,
    GradientConfig,
    LogStd,
    NPGConfig,
    PPOConfig,
    ReconstructionConfig,
)

OnPolicyName = Literal["vpg", "a2c", "ppo", "npg", "acktr"]
LearnerName = Literal[OnPolicyName, "sac"]
Width = Annotated[Whole, Field(le=16_384)]
_CRITIC = CriticConfig(hidden=[64, 64], activation="tanh", scale=1.0)
_LONE_CRITIC = CriticConfig(hidden=[64, 64], scale=1.0, batch_size=256, learning_rate=3e-3)
_STD_BOUNDS: dict[str, Any] = {"min_log_std": -3.0, "max_log_std": 1.0}


class PolicyConfig(Config):
    encoder: Literal["mlp", "conv", "residual"] = "mlp"  # `conv` and `residual` are for images.
    # Channels of each convolutional stage.
    channels: Annotated[Widths, Field(max_length=8)] = [16, 32, 32]
    features: Width = 0  # Encoder outputs, shared with the critic; 0 is no encoder.
    memory: Width = 0  # GRU width; 0 is no recurrence.
    hidden: Widths = [64, 64]
    log_std: LogStd = -0.5  # Initial log sigma.
    gsde_steps: Whole = 0  # Steps between gSDE noise samples (sde_sample_freq); 0 is off.


class FinalEvaluationConfig(Config):
    episodes: Episodes = 50
    solved_above: float | None = None  # The return above which an episode is solved.


class EvaluationConfig(FinalEvaluationConfig):
    # Policies saved and evaluated during training.
    snapshots: Annotated[Count, Field(le=1000)] = 20
    snapshot_episodes: Episodes = 5


class DeliveryConfig(Config):
    # Whether the saved policy samples its discrete actions. With null, a method that learns from
    # the task's reward tries both ways, and any other is greedy (deterministic).
    sample: bool | None = None
    episodes: Annotated[Episodes, Field(ge=2)] = 50  # Episodes that each way is tried on.


class DemonstrationsConfig(Config):
    trajectories: Count | None = None  # Expert episodes to draw; null is all.
    subsample: Count = 1  # Keeps every nth step, from a random offset.
    teacher_episodes: Episodes = 4  # Episodes generated if `data.expert` is null.


class LearningConfig(Config):
    """What every method that learns in the simulator has."""

    family: ClassVar[str]  # Nothing reads it, but a user's own method may set it.

    learners: list[OnPolicyName] = []
    steps: Count = 500_000  # Total timesteps, rounded up to whole rollouts.
    envs: Annotated[Count, Field(le=4096)] = 8  # Parallel environments (n_envs).
    rollout_steps: Count = 256  # Steps per environment and update (n_steps).
    normalise_observations: bool = True  # Uses running statistics, stored in the policy.
    normalise_rewards: bool = True  # Divides by the running std of discounted returns.
    policy: PolicyConfig = PolicyConfig()
    reconstruction: ReconstructionConfig = ReconstructionConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    delivery: DeliveryConfig = DeliveryConfig()
    vpg: GradientConfig = GradientConfig(learning_rate=1e-2, critic=_LONE_CRITIC, **_STD_BOUNDS)
    a2c: GradientConfig = GradientConfig(
        optimiser="rmsprop",
        learning_rate=7e-4,
        epsilon=1e-5,
        standardise=False,
        value_weight=0.5,
        critic=_CRITIC,
        **_STD_BOUNDS,
    )
    ppo: PPOConfig = PPOConfig(
        learning_rate=5e-4,
        epsilon=1e-5,
        epochs=10,
        batch_size=128,
        value_weight=0.5,
        critic=_CRITIC,
        **_STD_BOUNDS,
    )
    npg: NPGConfig = NPGConfig(kl_first=0.02, kl_last=0.001, critic=_LONE_CRITIC, **_STD_BOUNDS)
    acktr: ACKTRConfig = ACKTRConfig(critic=_CRITIC, **_STD_BOUNDS)

    @property
    def rollout_size(self) -> int:
        return self.envs * self.rollout_steps

    @property
    def rollouts(self) -> int:
        return math.ceil(self.steps / self.rollout_size)

    @property
    def total_steps(self) -> int:
        return self.rollouts * self.rollout_size
