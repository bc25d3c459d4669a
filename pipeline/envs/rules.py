"""The termination rule that params give, as bounds or as the user's function."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.references import resolve
from ..core.task import HealthyRange
from .config import Bound


def healthy_ranges(bounds: Sequence[Bound], observation_size: int) -> tuple[HealthyRange, ...]:
    for bound in bounds:
        if bound.column >= observation_size:
            raise UnderstudyError(
                f"system.healthy names column {bound.column}, but observations have "
                f"{observation_size} columns, counted from 0"
            )
    return tuple(HealthyRange.of(slice(x.column, x.column + 1), x.low, x.high) for x in bounds)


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
