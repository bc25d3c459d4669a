"""IMPALA's actors as Ray actors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.errors import UnderstudyError
from ...methods.impala.actor import Delivery, LevelActor, MakeActor, State, Weights
from ...project.console import warn


def _pack_tensors_as_arrays() -> None:
    """Torch's own pickling is slow for small tensors, and copies a view's whole base."""
    from ray.util import register_serializer

    register_serializer(Tensor, serializer=Tensor.numpy, deserializer=_tensor)


def _tensor(values: np.ndarray[Any, Any]) -> Tensor:
    return torch.from_numpy(values.copy())  # Ray's memory is read-only.


@dataclass
class _Host:
    """The actor is made at the first unroll, so that a fault is an error and not a death."""

    make: MakeActor
    state: State | None
    actor: LevelActor | None = None

    def unroll(self, weights: Weights) -> Delivery:
        if not self.actor:
            torch.set_num_threads(1)
            _pack_tensors_as_arrays()
            self.actor = self.make(self.state)
        return self.actor.unroll(weights)


class RayActorPool:
    def __init__(self, ray: Any, makers: Sequence[MakeActor], cpus: float):
        self._ray, self._makers = ray, makers
        self._kind = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD")(_Host)
        self._actors: dict[int, Any] = {}
        self._stored: tuple[Weights | None, Any] = None, None
        _pack_tensors_as_arrays()

    def hire(self, actor: int, state: State | None) -> None:
        kind = self._kind
        if actor in self._actors:
            warn(f"actor {actor} has died; a new one goes on from its last unroll")
            kind = kind.options(num_cpus=0)  # Its CPU may have gone with its node.
        self._actors[actor] = kind.remote(self._makers[actor], state)

    def order(self, actor: int, weights: Weights) -> Any:
        if self._stored[0] is not weights:  # Ray then sends them once to each node.
            self._stored = weights, self._ray.put(weights)
        return self._actors[actor].unroll.remote(self._stored[1])

    def first_ready(self, tickets: Sequence[Any]) -> int:
        (ready,), _ = self._ray.wait(list(tickets))
        return tickets.index(ready)

    def collect(self, ticket: Any) -> Delivery | None:
        faults = self._ray.exceptions
        try:
            delivery: Delivery = self._ray.get(ticket)
        except (faults.RayActorError, faults.ObjectLostError, faults.OutOfMemoryError):
            return None
        except faults.RayTaskError as error:
            if isinstance(error.cause, UnderstudyError):
                raise error.cause from None
            raise
        return delivery
