"""Any learner, on the simulator's own reward."""

from ..common.recipe import train_on_simulator
from ..stage import Stage
from .config import OnlineConfig


def train(stage: Stage) -> None:
    train_on_simulator(stage, stage.config("online", OnlineConfig))
