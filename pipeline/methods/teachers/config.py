"""Settings of teacher training."""

from typing import Literal

from ...core.config import Config, Count, Fraction, Whole, Widths
from ...learners.config import CriticConfig, LogStd, NPGConfig, PPOConfig


class TeacherConfig(Config):
    iterations: Count = 400
    envs: Count = 32
    rollout_steps: Count = 192
    hidden: Widths = [64, 64]
    log_std: LogStd = -0.5
    snapshot_every: Count = 5
    learner: Literal["npg", "ppo"] = "npg"
    ppo: PPOConfig = PPOConfig()
    npg: NPGConfig = NPGConfig(
        discount=0.995,
        trace_decay=0.97,
        kl_first=0.025,
        kl_last=0.01,
        critic=CriticConfig(steps=60, batch_size=256),
    )


class ShipConfig(Config):
    """Which snapshots make the offline data. Shares are of the way from random to expert."""

    lowest_share: Fraction = 0.2
    highest_share: Fraction = 0.6
    # Under a half, so that newly collected episodes also average under a half.
    max_mean_share: Fraction = 0.46
    max_snapshots: Count = 8
    snapshot_episodes: Count = 10
    expert_episodes: Count = 50


class TeacherParams(Config):
    seed: Whole = 0
    train: TeacherConfig = TeacherConfig()
    ship: ShipConfig = ShipConfig()
