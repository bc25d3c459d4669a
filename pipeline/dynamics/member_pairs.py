"""An ensemble that gradients pass through, at the cost of two members for each row."""

import torch
from torch import Tensor

from .ensemble import Ensemble


class MemberPairs:
    """A `Dynamics` of one member. Each share of the rows gets the mean of two neighbouring members.

    Their distance is the disagreement. The ensemble's weights are frozen.
    """

    members = 1

    def __init__(self, model: Ensemble):
        self._model = model.requires_grad_(False)
        self.saturate, self.history = model.saturate, model.history
        self.sensor_noise = getattr(model, "sensor_noise", None)

    def _paired(self, rows: Tensor) -> Tensor:
        """(N, .) -> (M, 2 N / M, .): each member's own share, and then its neighbour's."""
        if missing := -len(rows) % self._model.members:
            rows = torch.cat([rows, rows[:1].expand(missing, -1)])
        shares = rows.unflatten(0, (self._model.members, -1))
        return torch.cat([shares, shares.roll(1, 0)], 1)

    def predict(
        self, observations: Tensor, actions: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        model, count = self._model, len(observations)
        inputs = model.clipped_inputs(observations, actions, past)
        own, other = model.net(self._paired(inputs))[..., : len(model.floor)].chunk(2, 1)
        own, other = own.flatten(0, 1)[:count], other.roll(-1, 0).flatten(0, 1)[:count]
        successors = model.successors(observations, inputs, (own + other) / 2)
        return successors[None], torch.linalg.vector_norm(own - other, dim=-1)
