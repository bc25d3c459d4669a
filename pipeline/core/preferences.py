"""Pairs of segments of behaviour, and who says which is better."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from .types import Batch, Step

# A label is the chance that the second segment is the better one.
LABELS = {"left": 0.0, "right": 1.0, "equal": 0.5, "skip": math.nan}


@dataclass(frozen=True)
class Queries(Batch):
    """N pairs of up to L steps each, as the simulator showed them and without their rewards."""

    observations: Tensor  # (N, 2, L, O); zero past a segment's end
    actions: Tensor  # (N, 2, L, A)
    present: Tensor  # (N, 2, L) bool: false past its end
    starts: Tensor  # (N, 2): how many steps its environment had taken before it
    envs: Tensor  # (N, 2): which of the side-by-side environments that is

    @property
    def times(self) -> Tensor:
        """The time of each step, (N, 2, L), counted as `starts` is."""
        return self.starts[..., None] + torch.arange(self.present.shape[-1]).to(self.starts)


@dataclass(frozen=True)
class Preferences(Queries):
    labels: Tensor  # (N,)

    @property
    def answered(self) -> "Preferences":
        return self[~self.labels.isnan()]

    @property
    def strict(self) -> "Preferences":
        """The pairs whose label prefers one side."""
        return self[(self.labels == 0) | (self.labels == 1)]

    def counts(self) -> dict[str, int]:
        labels = len(self.answered)
        return {"queries": len(self), "labels": labels, "equal_labels": labels - len(self.strict)}


class Labeller(Protocol):
    """Says which segment of each pair is better. Its tensors are on the CPU."""

    def watch(self, step: Step) -> None:
        """See a step of training, with its true reward."""

    def label(self, queries: Queries) -> Tensor: ...
