"""Real returns, and scores on the scale from random to expert."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from ..core.state import Memo
from ..core.types import Played, Step

_Outcome = tuple[float, int, int]  # It holds an episode's return, length and best verdict.


def _outcomes(episodes: Callable[[], Iterable[Step]]) -> list[_Outcome]:
    return [
        (
            float(steps.rewards.double().sum()),
            len(steps),
            int(steps.verdicts.max()) if isinstance(steps, Played) else -1,
        )
        for steps in episodes()
    ]


@dataclass(frozen=True)
class Returns:
    mean: float
    standard_error: float
    length: float
    each: tuple[float, ...] = field(default=(), compare=False, repr=False)
    # In this share of episodes the simulator called some step a success, if it judges any.
    success_rate: float | None = None

    def share_above(self, bar: float) -> float:
        return statistics.fmean(x > bar for x in self.each)

    @classmethod
    def of(cls, episodes: Iterable[Step]) -> Self:
        return cls._summarise(_outcomes(lambda: episodes))

    @classmethod
    def measure(cls, batches: Iterable[Callable[[], list[Step]]], memo: Memo, key: str) -> Self:
        """Play the batches of `play_in_batches`. Only their outcomes are remembered."""
        found = (memo(f"{key}/{i}", partial(_outcomes, batch)) for i, batch in enumerate(batches))
        return cls._summarise([outcome for outcomes in found for outcome in outcomes])

    @classmethod
    def _summarise(cls, outcomes: list[_Outcome]) -> Self:
        returns, lengths, verdicts = zip(*outcomes, strict=True)
        spread = statistics.stdev(returns) if len(returns) > 1 else 0.0
        error = spread / math.sqrt(len(returns))
        rate = statistics.fmean(x > 0 for x in verdicts) if max(verdicts) >= 0 else None
        return cls(statistics.fmean(returns), error, statistics.fmean(lengths), returns, rate)


def score(value: float | None, random: float | None, expert: float | None) -> float | None:
    """Give random actions 0 and the expert 1, or return None if there is no such scale."""
    if value is None or random is None or expert is None or expert <= random:
        return None
    return (value - random) / (expert - random)
