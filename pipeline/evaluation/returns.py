"""Real returns, and scores on the scale from random to expert."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..core.types import Step


@dataclass(frozen=True)
class Returns:
    mean: float
    standard_error: float
    length: float

    @classmethod
    def of(cls, episodes: Iterable[Step]) -> Self:
        outcomes = [(float(steps.rewards.double().sum()), len(steps)) for steps in episodes]
        returns, lengths = zip(*outcomes, strict=True)
        spread = statistics.stdev(returns) if len(returns) > 1 else 0.0
        error = spread / math.sqrt(len(returns))
        return cls(statistics.fmean(returns), error, statistics.fmean(lengths))


def score(value: float | None, random: float | None, expert: float | None) -> float | None:
    """0 for random actions and 1 for the expert. None when there is no such scale."""
    if value is None or random is None or expert is None or expert <= random:
        return None
    return (value - random) / (expert - random)
