"""MOPO (Yu et al., 2020): SAC inside a fixed model, whose rewards are cut where it is unsure."""

from collections.abc import Iterator

import torch

from ...core.state import Training
from ...core.task import Task
from ...core.types import Experience, Metrics
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...project import layout
from ..common.prepared_task import task_prepared_for
from ..common.training import new_sac
from ..loops.imagined_replay import ImaginedReplay
from ..stage import Stage
from .config import MOPOConfig
from .experience import read_experience

_REPORTS = 200


class MOPO(Training):
    """Its `step` counts updates."""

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

    def steps(self) -> Iterator[Metrics]:
        config, imagined = self._config, self._imagined
        while self._updates < config.updates:
            if self._updates % config.branches.every == 0:
                progress = self._updates / config.updates
                imagined.branch(self._model, self._task, self._offline, self.policy, progress)
            metrics = self._learner.update(imagined.sample(self._offline, config.sac.batch_size))
            self._updates += 1
            is_due = self._updates * _REPORTS % config.updates < _REPORTS
            yield {"step": self._updates, **metrics, **imagined.metrics} if is_due else {}


def train(stage: Stage) -> None:
    """No simulator is used, and the delivered policy is the last."""
    config, task = stage.config("online", MOPOConfig), task_prepared_for(stage, stage.device)
    model = ProbabilisticEnsemble.load(stage.outputs.ensemble, stage.device)
    offline = read_experience(stage, layout.TRAIN)
    training = MOPO(model, task, offline, config, stage.generator("learning"))
    stage.train("train", training, config.updates)
    training.policy.save(stage.outputs.policy)
