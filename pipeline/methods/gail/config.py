"""Settings of adversarial imitation."""

from ...learners.config import CloningConfig
from ...rewards.config import DiscriminatorConfig
from ..common.config import DemonstrationsConfig, LearningConfig


class GAILConfig(LearningConfig):
    demonstrations: DemonstrationsConfig = DemonstrationsConfig()
    discriminator: DiscriminatorConfig = DiscriminatorConfig()
    cloning: CloningConfig = CloningConfig(steps=3000, weight_decay=0.3, expert_share=1.0)
