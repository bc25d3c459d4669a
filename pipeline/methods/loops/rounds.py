"""When a training in the simulator reports, and when it stops."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from ...core.state import Training
from ...core.types import Metrics
from ...nets.actor import Actor
from ..common.config import LearningConfig

_REPORTS = 200


class Rounds(Training):
    """Its `step` counts steps of the simulator. It reports at least once for each snapshot."""

    state_fields: ClassVar[tuple[str, ...]] = ("_rollouts",)
    policy: Actor

    def __init__(self, config: LearningConfig):
        self._config, self._rollouts = config, 0

    @abstractmethod
    def _advance(self) -> Metrics:
        """Learn from one rollout."""

    @abstractmethod
    def _outcomes(self) -> Metrics:
        """Return what happened since the last report."""

    def _ends_a_part(self, parts: int) -> bool:
        return self._rollouts * parts % self._config.rollouts < parts

    @property
    def is_at_snapshot(self) -> bool:
        return self._ends_a_part(self._config.evaluation.snapshots)

    def steps(self) -> Iterator[Metrics]:
        config = self._config
        while self._rollouts < config.rollouts:
            metrics = self._advance()
            self._rollouts += 1
            if self.is_at_snapshot or self._ends_a_part(_REPORTS):
                yield {"step": self._rollouts * config.rollout_size, **metrics, **self._outcomes()}
            else:
                yield {}
