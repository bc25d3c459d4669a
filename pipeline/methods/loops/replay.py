"""The replay buffer of the off-policy loop."""

from typing import Any

import torch
from torch import Tensor

from ...core.seeds import random_rows
from ...core.state import Stateful
from ...core.types import Experience


class ReplayBuffer(Stateful):
    """It keeps the newest `capacity` steps."""

    def __init__(self, capacity: int):
        self._capacity, self._added, self._drawn_from = capacity, 0, capacity
        self._columns: dict[str, Tensor] = {}

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, steps: Experience, newest: int | None = None) -> None:
        """With `newest`, later samples come from only that many of the latest steps."""
        self._drawn_from = newest or self._drawn_from
        kept = Experience.of(steps)[-self._capacity :]
        rows = torch.arange(self._added, self._added + len(kept), device=steps.rewards.device)
        rows %= self._capacity
        for name, values in kept.columns().items():
            if name not in self._columns:
                self._columns[name] = values.new_empty(self._capacity, *values.shape[1:])
            self._columns[name].index_copy_(0, rows, values)
        self._added += len(kept)

    def contents(self) -> Experience:
        return Experience(**self._columns)[: len(self)]

    def sample(self, size: int, generator: torch.Generator) -> Experience:
        rows = random_rows(min(len(self), self._drawn_from), (size,), generator)
        if self._drawn_from < len(self):
            rows = (self._added - 1 - rows) % self._capacity
        return Experience(**{name: x.index_select(0, rows) for name, x in self._columns.items()})

    def capture(self) -> dict[str, Any]:
        rows = self.contents().columns() if self._added else None
        return {"added": self._added, "drawn_from": self._drawn_from, "rows": rows}

    def restore(self, state: dict[str, Any], device: torch.device | str = "cpu") -> None:
        self._added = 0
        if state["rows"]:
            self.add(Experience(**state["rows"]).map(lambda column: column.to(device)))
        self._added, self._drawn_from = state["added"], state["drawn_from"]
