"""MOPO (Yu et al., 2020): SAC inside a fixed model, whose rewards are cut where it is unsure."""

import torch

from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Experience, Metrics
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...project import layout
from ..common.prepared_task import task_prepared_for
from ..common.training import new_sac
from ..loops.imagined_replay import ImaginedReplay
from ..loops.rounds import Rounds
from ..stage import Stage
from .config import MOPOConfig
from .ensemble import read_experience


class MOPO(Stateful):
    """Each round is one update."""

    state_fields = ("_learner", "_imagined", "_updates")

    def __init__(
        self,
        model: ProbabilisticEnsemble,
        task: Task,
        offline: Experience,
        config: MOPOConfig,
        generator: torch.Generator,
    ):
        self._model, self._task, self._offline, self._config = model, task, offline, config
        self._learner = new_sac(task, config.hidden, config.sac, generator, normalises=True)
        self.policy = self._learner.policy
        self.policy.normaliser.blend(offline.observations, weight=1)
        self._imagined, self._updates = ImaginedReplay(config.branches, generator), 0

    def advance(self, progress: float) -> Metrics:
        config, imagined = self._config, self._imagined
        if self._updates % config.branches.every == 0:
            imagined.branch(self._model, self._task, self._offline, self.policy, progress)
        self._updates += 1
        batch = imagined.sample(self._offline, config.sac.batch_size)
        return self._learner.update(batch) | imagined.metrics


def train(stage: Stage) -> None:
    """No simulator is used, and the delivered policy is the last."""
    config, task = stage.config("online", MOPOConfig), task_prepared_for(stage, stage.device)
    model = ProbabilisticEnsemble.load(stage.outputs.ensemble, stage.device)
    offline = read_experience(stage, layout.TRAIN)
    loop = MOPO(model, task, offline, config, stage.generator("learning"))
    stage.train("train", Rounds(loop, config.updates), config.updates)
    loop.policy.save(stage.outputs.policy)
