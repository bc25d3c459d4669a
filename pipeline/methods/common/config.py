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
    encoder: Literal["mlp", "conv", "residual"] = "mlp"  # the last two are for pictures
    channels: Annotated[Widths, Field(max_length=8)] = [16, 32, 32]  # of their stages
    features: Width = 0  # the encoder's outputs, which the critic shares; 0 is no encoder
    memory: Width = 0  # the width of a GRU after the encoder; 0 is none
    hidden: Widths = [64, 64]
    log_std: LogStd = -0.5  # at the start, with action bounds of -1 and 1
    gsde_steps: Whole = 0  # state-dependent exploration that is redrawn this often; 0 is off


class FinalEvaluationConfig(Config):
    episodes: Episodes = 50
    solved_above: float | None = None  # the return above which an episode counts as solved


class EvaluationConfig(FinalEvaluationConfig):
    snapshots: Annotated[Count, Field(le=1000)] = 20  # policies saved and measured along the way
    snapshot_episodes: Episodes = 5


class DemonstrationsConfig(Config):
    trajectories: Count | None = None  # so many of the expert's episodes, drawn; null is all
    subsample: Count = 1  # every so many steps of each, from a random offset
    teacher_episodes: Episodes = 4  # that the shipped teacher plays, if data.expert is null


class LearningConfig(Config):
    """What every method that learns in the simulator has."""

    family: ClassVar[str]  # its folder in stages/, data/ and reports/
    apart_from_training: ClassVar[tuple[str, ...]] = ()  # sections that `train` does not read

    learners: list[OnPolicyName] = []
    steps: Count = 500_000  # in the simulator; rounded up to whole rollouts
    envs: Annotated[Count, Field(le=4096)] = 8  # side by side
    rollout_steps: Count = 256  # of each environment, between updates
    normalise_observations: bool = True  # by running statistics, kept inside the policy
    normalise_rewards: bool = True  # by the running std of their discounted sums
    policy: PolicyConfig = PolicyConfig()
    reconstruction: ReconstructionConfig = ReconstructionConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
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
