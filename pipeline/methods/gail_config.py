"""Settings of adversarial imitation."""

from ..core.config import Config, Count, Episodes
from ..learners.config import CloningConfig
from ..rewards.config import DiscriminatorConfig
from .online_config import LearningConfig


class DemonstrationsConfig(Config):
    trajectories: Count | None = None  # so many of the expert's episodes, drawn; null is all
    subsample: Count = 1  # every so many steps of each, from a random offset
    teacher_episodes: Episodes = 4  # that the shipped teacher plays, if data.expert is null


class GAILConfig(LearningConfig):
    family = "gail"
    apart_from_training = ("demonstrations", "cloning")

    demonstrations: DemonstrationsConfig = DemonstrationsConfig()
    discriminator: DiscriminatorConfig = DiscriminatorConfig()
    cloning: CloningConfig = CloningConfig(steps=3000, weight_decay=0.3, expert_share=1.0)
