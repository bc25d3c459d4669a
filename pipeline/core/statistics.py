"""Column statistics of the offline training data."""

from pathlib import Path
from typing import Literal, Self

from .config import Config
from .files import read_record, write_record

Spread = Literal["std", "mean_absolute"]
# A column whose std is below this (relative to its mean, if that is over 1) counts as constant.
CONSTANT_BELOW = 1e-6


class Moments(Config):
    mean: list[float]
    std: list[float]
    mean_absolute: list[float]  # deviation from the mean


class Statistics(Config):
    observations: Moments
    actions: Moments
    changes: Moments  # next observation minus observation
    # The range of each observation column, without its rarest 0.2% at either end.
    usual_low: list[float]
    usual_high: list[float]
    # Where a sensor saturates (Hopper and Walker2d report velocities within 10); null elsewhere.
    floor: list[float | None]
    ceiling: list[float | None]

    def save(self, path: Path) -> None:
        write_record(path, self.model_dump())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate(read_record(path))
