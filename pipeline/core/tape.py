"""The latest steps of environments that run side by side."""

from typing import Self

import torch
from torch import Tensor

from .state import Stateful


class Tape(Stateful):
    """Named (time, B, ...) columns. Times count from the first step that was ever appended."""

    state_fields = ("now", "_columns")

    def __init__(self, length: int):
        self._length, self.now = length, 0
        self._columns: dict[str, Tensor] = {}

    @classmethod
    def of(cls, **columns: Tensor) -> Self:
        """Make a tape of one environment from the (time, ...) columns of a log."""
        tape = cls(steps := len(next(iter(columns.values()))))
        tape.now, tape._columns = steps, {name: x[:, None] for name, x in columns.items()}
        return tape

    def append(self, **row: Tensor) -> None:
        for name, values in row.items():
            if not self.now:
                self._columns[name] = values.new_zeros(self._length, *values.shape)
            self._columns[name][self.now % self._length] = values
        self.now += 1

    @property
    def times(self) -> Tensor:
        """The times of the steps that are still held, oldest first."""
        return torch.arange(max(0, self.now - self._length), self.now)

    def read(self, name: str, times: Tensor, envs: Tensor | int | slice = slice(None)) -> Tensor:
        return self._columns[name][times % self._length, envs]
