"""Settings of MILO's policy optimisation."""

from ..core.config import Config, Count, Decay
from ..dynamics.config import ImaginationConfig
from ..learners.config import NPGConfig


class OptimizeConfig(Config):
    iterations: Count = 150
    inner_steps: Count = 1  # policy steps per iteration, each on fresh samples
    averaging: Decay = 0.9  # the delivered policy is this moving average of the weights
    checkpoint_every: Count = 10
    imagination: ImaginationConfig = ImaginationConfig()
    npg: NPGConfig = NPGConfig()
