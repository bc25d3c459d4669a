"""The termination rule that params give, as bounds or as the user's function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.names import find_columns
from ..core.references import resolve
from ..core.task import HealthyRange, Task
from .config import Bound, SystemConfig


def healthy_ranges(
    bounds: Sequence[Bound], observation_size: int, parts: Mapping[str, int] | None = None
) -> tuple[HealthyRange, ...]:
    return tuple(
        HealthyRange.of(slice(column, column + 1), bound.low, bound.high)
        for bound in bounds
        for column in find_columns([bound.column], parts or {}, observation_size, "system.healthy")
    )


def users_rule(reference: str) -> Callable[[Tensor], Tensor]:
    function = resolve(reference)
    contract = "It gets a torch tensor of N observations, and must return N booleans"

    def ends(observations: Tensor) -> Tensor:
        try:
            flags = torch.as_tensor(function(observations.clone()), device=observations.device)
        except Exception as error:  # It is the user's code, which may raise anything.
            raise UnderstudyError(
                f"system.terminated: {reference} raised {error!r}. {contract}"
            ) from None
        if flags.shape not in ((len(observations),), (len(observations), 1)):
            raise UnderstudyError(
                f"system.terminated: {reference} returned the shape {tuple(flags.shape)} "
                f"for {tuple(observations.shape)}. {contract}"
            )
        return flags.reshape(-1).bool()

    return ends


def with_given_rule(task: Task, system: SystemConfig) -> Task:
    """Give the task the termination rule of the params, if they have one."""
    if system.healthy is None and not system.terminated:
        return task
    healthy = healthy_ranges(system.healthy or [], task.observation_size, task.observation_parts)
    ends = users_rule(system.terminated) if system.terminated else None
    return replace(task, healthy=healthy, ends=ends)
