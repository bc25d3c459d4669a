"""The steps before the present one, for a model whose observation is not the whole state."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..core.types import Demonstrations, Transitions
from ..nets.normaliser import Normaliser


@dataclass(frozen=True)
class History:
    """A past is each step's standardised change and action, newest first. Zeros mean unknown."""

    steps: int
    changes: Normaliser
    actions: Normaliser

    @property
    def width(self) -> int:
        return self.steps * (len(self.changes.scale) + len(self.actions.scale))

    def unknown(self, observations: Tensor) -> Tensor:
        return observations.new_zeros(*observations.shape[:-1], self.width)

    def after(self, past: Tensor, changes: Tensor, actions: Tensor) -> Tensor:
        """Return the past one step later, with this change and action as its newest entry."""
        if not self.steps:
            return past
        newest = self.changes.rescale(changes), self.actions(actions)
        return torch.cat([*newest, past], -1)[..., : self.width]

    def before(self, data: Transitions | Demonstrations) -> Tensor:
        """Build each row's past from the rows above it, as far as they are consecutive."""
        past = self.unknown(data.observations)
        for _ in range(self.steps):
            follows = (data.next_observations[:-1] == data.observations[1:]).all(-1, keepdim=True)
            later = self.after(past, data.next_observations - data.observations, data.actions)
            past[1:] = later[:-1] * follows
        return past


NO_HISTORY = History(0, Normaliser(0), Normaliser(0))


def history_of(model: object) -> History:
    """Return the model's history, if it has one. Such a model also takes the keyword `past`."""
    return getattr(model, "history", NO_HISTORY)


def as_keyword(past: Tensor) -> dict[str, Tensor]:
    return {"past": past} if past.shape[-1] else {}
