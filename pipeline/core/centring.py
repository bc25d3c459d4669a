"""What is done to observations before they become float32, so that it loses none of their detail.

A map coordinate loses its origin, and a tiny column gets a unit of its own size. Data sets, models
and policies hold the centred values. Users' rules and simulators see the true ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # Reading data needs no torch.
    import torch
    from torch import Tensor


@dataclass(frozen=True)
class Centring:
    """centred = (true - origin) / unit. It is empty, and false, for ordinary data."""

    origin: tuple[float, ...] = ()
    unit: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.origin)

    def record(self) -> dict[str, list[float]]:
        return {"origin": list(self.origin), "unit": list(self.unit)} if self else {}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{key: tuple(x) for key, x in record.items()})

    @property
    def dtype(self) -> "torch.dtype":
        """The dtype that holds true values without loss: float64 if any column has an origin."""
        import torch

        return torch.float64 if any(self.origin) else torch.float32

    def centred(self, rows: "Tensor") -> "Tensor":
        if not self:
            return rows
        rows = rows.double()
        return ((rows - rows.new_tensor(self.origin)) / rows.new_tensor(self.unit)).float()

    def centred_array(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Centre a NumPy array, with exactly the same result as `centred`."""
        if not self:
            return rows
        with np.errstate(over="ignore"):
            return ((rows.astype(np.float64) - self.origin) / self.unit).astype(np.float32)

    def restored(self, rows: "Tensor") -> "Tensor":
        if not self:
            return rows
        rows = rows.double()
        return (rows * rows.new_tensor(self.unit) + rows.new_tensor(self.origin)).to(self.dtype)

    def labels(self, names: Sequence[str]) -> list[str]:
        """Name the centred columns by what they hold, such as `north - 5400000`."""
        labels = list(names)
        for column, (origin, unit) in enumerate(zip(self.origin, self.unit, strict=True)):
            labels[column] += f" {'-' if origin > 0 else '+'} {abs(origin):.15g}" if origin else ""
            labels[column] += f" in units of {unit:g}" if unit != 1 else ""
        return labels


NO_CENTRING = Centring()
