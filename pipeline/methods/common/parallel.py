"""Separate pieces of a stage's work on separate cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ...envs.workers import in_processes
from ..stage import Stage

T = TypeVar("T")


def has_spare_core(stage: Stage) -> bool:
    """Tell whether work can be forked. A fork cannot use the GPU that its parent does."""
    return stage.threads > 1 and stage.device.type == "cpu"


def side_by_side(stage: Stage, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run jobs in parallel if possible. All but the first may be forked, and lose side effects."""
    return in_processes(jobs) if has_spare_core(stage) else [job() for job in jobs]
