"""What the warmstart and baselines stages share."""

from pipeline.core.statistics import Statistics
from pipeline.core.types import Demonstrations, Transitions
from pipeline.datasets.store import read_batch
from pipeline.learners.cloning import clone, new_policy
from pipeline.learners.config import CloningConfig
from pipeline.nets.policy import NetPolicy
from pipeline.runtime import layout
from pipeline.runtime.prepared_task import load_task
from pipeline.runtime.stage import Stage


class PreparedData:
    def __init__(self, stage: Stage):
        self._stage, self._task = stage, load_task(stage.settings)
        self._offline = read_batch(layout.TRAIN, Transitions, stage.device)
        self.expert = read_batch(layout.EXPERT, Demonstrations, stage.device)
        self._statistics = Statistics.load(layout.STATISTICS)

    def clone(self, name: str, config: CloningConfig) -> NetPolicy:
        stage = self._stage
        policy = new_policy(self._task, self._statistics, config, stage.weights_generator(name))
        training = clone(
            policy.to(stage.device), self._offline, self.expert, config, stage.generator(name)
        )
        stage.train(name, training, config.steps)
        return policy


def clone_prepared_data(stage: Stage, name: str, config: CloningConfig) -> NetPolicy:
    return PreparedData(stage).clone(name, config)
