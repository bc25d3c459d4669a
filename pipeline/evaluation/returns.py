"""Real returns, and scores on the scale from random to expert."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from ..core.state import Memo
from ..core.types import Step


def _outcomes(episodes: Callable[[], Iterable[Step]]) -> list[tuple[float, int]]:
    return [(float(steps.rewards.double().sum()), len(steps)) for steps in episodes()]


@dataclass(frozen=True)
class Returns:
    mean: float
    standard_error: float
    length: float
    each: tuple[float, ...] = field(default=(), compare=False, repr=False)

    def share_above(self, bar: float) -> float:
        return statistics.fmean(x > bar for x in self.each)

    @classmethod
    def of(cls, episodes: Iterable[Step]) -> Self:
        return cls._summarise(_outcomes(lambda: episodes))

    @classmethod
    def measure(cls, batches: Iterable[Callable[[], list[Step]]], memo: Memo, key: str) -> Self:
        """Of `play_in_batches`. Only the outcomes are remembered, not the steps."""
        found = (memo(f"{key}/{i}", partial(_outcomes, batch)) for i, batch in enumerate(batches))
        return cls._summarise([outcome for outcomes in found for outcome in outcomes])

    @classmethod
    def _summarise(cls, outcomes: list[tuple[float, int]]) -> Self:
        returns, lengths = zip(*outcomes, strict=True)
        spread = statistics.stdev(returns) if len(returns) > 1 else 0.0
        error = spread / math.sqrt(len(returns))
        return cls(statistics.fmean(returns), error, statistics.fmean(lengths), returns)


def score(value: float | None, random: float | None, expert: float | None) -> float | None:
    """0 for random actions and 1 for the expert. None when there is no such scale."""
    if value is None or random is None or expert is None or expert <= random:
        return None
    return (value - random) / (expert - random)
