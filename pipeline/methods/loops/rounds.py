"""The outer loop of a training: how often it advances, and when it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from ...core.state import Training
from ...core.types import Metrics
from ...nets.actor import Actor


class Loop(Protocol):
    @property
    def policy(self) -> Actor: ...

    def advance(self, progress: float) -> Metrics:
        """Learn for one round. `progress` runs from 0 to 1 and drives schedules."""


@dataclass
class Rounds(Training):
    """Advance a loop `count` times. It reports at even intervals, and at each snapshot."""

    state_fields = ("loop", "done")

    loop: Loop
    count: int
    round_size: int = 1  # A round adds this much to the reported `step`.
    outcomes: Callable[[], Metrics] = dict  # It tells what happened since the last report.
    snapshots: int = 1
    reports: int = 200
    done: int = 0

    def ends_a_part(self, parts: int) -> bool:
        """Tell whether the last round ended one of so many equal parts of the run."""
        return self.done * parts % self.count < parts

    def steps(self) -> Iterator[Metrics]:
        while self.done < self.count:
            metrics = self.loop.advance(self.done / self.count)
            self.done += 1
            if self.ends_a_part(self.snapshots) or self.ends_a_part(self.reports):
                yield {"step": self.done * self.round_size, **metrics, **self.outcomes()}
            else:
                yield {}
