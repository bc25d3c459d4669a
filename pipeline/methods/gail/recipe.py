"""GAIL (Ho and Ermon, 2016): learn on a discriminator's reward. True returns are only logged."""

from ...rewards.adversarial import AdversarialReward
from ..common.recipe import train_on_simulator
from ..stage import Stage
from .config import GAILConfig
from .files import read_expert_pairs


def train(stage: Stage) -> None:
    config, generator = stage.config("online", GAILConfig), stage.generator("discriminator")
    train_on_simulator(
        stage, config, AdversarialReward(read_expert_pairs(stage), config.discriminator, generator)
    )
