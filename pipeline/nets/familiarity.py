"""How near an observation is to those that a policy was learned from."""

from typing import Self

import torch
from torch import Tensor

from ..core.seeds import random_subset
from ..maths.kernels import distances_to_nearest
from .normaliser import Normaliser
from .weights import StoredModule

_LOGGED_ANCHORS, _EXPERT_ANCHORS = 256, 64
_FAMILIAR_SHARE = 0.999
_SMALLEST_VARIANCE = 0.01  # in any direction, relative to the columns' own


class Familiarity(StoredModule):
    """Rates each (..., D) observation, from 1 at a recorded one down to 0.

    It falls with the Mahalanobis distance from the nearest of some recorded observations, and
    is a half where only one unseen observation in a thousand lies further out.
    """

    kind = "familiarity"
    whitening: Tensor
    anchors: Tensor

    def __init__(self, size: int, anchors: int, generator: torch.Generator | None = None):
        super().__init__(size=size, anchors=anchors)
        self.normaliser = Normaliser(size)
        self.register_buffer("whitening", torch.eye(size))
        self.register_buffer("anchors", torch.zeros(anchors, size))

    @classmethod
    def fit(cls, logs: Tensor, unseen: Tensor, expert: Tensor, generator: torch.Generator) -> Self:
        drawn = [
            rows[random_subset(len(rows), count, generator)]
            for rows, count in ((logs, _LOGGED_ANCHORS), (expert, _EXPERT_ANCHORS))
        ]
        model, everything = cls(logs.shape[1], sum(map(len, drawn))), torch.cat([logs, expert])
        model.normaliser.blend(everything, weight=1)
        covariance = torch.atleast_2d(model.normaliser(everything).double().T.cov())
        variances, directions = torch.linalg.eigh(covariance)
        model.whitening = (directions / (variances + _SMALLEST_VARIANCE).sqrt()).float()
        model.anchors = model._whitened(torch.cat(drawn))
        squared = model._squared_distances(torch.cat([unseen, expert]))
        usual = max(float(squared.quantile(_FAMILIAR_SHARE)), _SMALLEST_VARIANCE) ** 0.5
        model.whitening /= usual
        model.anchors /= usual
        return model

    def _whitened(self, rows: Tensor) -> Tensor:
        whitened: Tensor = self.normaliser(rows) @ self.whitening
        return whitened

    def _squared_distances(self, rows: Tensor) -> Tensor:
        points = self._whitened(rows)
        nearest = (self.anchors.square().sum(-1) - 2 * points @ self.anchors.T).amin(-1)
        return (nearest + points.square().sum(-1)).clamp(min=0)

    def distances(self, rows: Tensor) -> Tensor:
        """Measure the distance to the nearest recording. One unseen row in 1,000 lies beyond 1."""
        return distances_to_nearest(self._whitened(rows), self.anchors)

    def forward(self, rows: Tensor) -> Tensor:
        squared = self._squared_distances(rows)
        # Written so that NaN counts as unfamiliar.
        return torch.where(squared < torch.inf, 1 / (1 + squared), 0)
