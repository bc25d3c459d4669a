"""Separate pieces of a stage's work on separate cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...envs.workers import in_processes
from ..stage import Stage

T = TypeVar("T")


def has_spare_core(stage: Stage) -> bool:
    """A fork cannot use the GPU that its parent does."""
    return stage.threads > 1 and stage.device.type == "cpu"


def side_by_side(stage: Stage, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Only the first job is sure to run in this process, so the others must return all they do."""
    return in_processes(jobs) if has_spare_core(stage) else [job() for job in jobs]
