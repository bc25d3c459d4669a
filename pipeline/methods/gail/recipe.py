"""GAIL (Ho and Ermon, 2016): learn on a discriminator's reward. True returns are only logged."""

from ...core.types import Demonstrations
from ...datasets.store import read_batch
from ...rewards.adversarial import AdversarialReward
from ..common.recipe import train_on_simulator
from ..stage import Stage
from .config import GAILConfig


def train(stage: Stage) -> None:
    config = stage.config("online", GAILConfig)
    expert = read_batch(stage.outputs.expert, Demonstrations, stage.device)
    reward = AdversarialReward(expert, config.discriminator, stage.generator("discriminator"))
    train_on_simulator(stage, config, reward)
