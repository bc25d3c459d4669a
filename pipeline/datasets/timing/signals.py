"""Signals that each have their own time stamps, as rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.errors import UnderstudyError
from ..columns import Column, assemble, check_declared
from ..episodes import Array, Episodes, Parts
from .clock import Rate
from .period import SAME_PERIOD
from .resampling import commanded, held, interpolated

_REGULAR_SHARE, _NEAR = 0.7, 0.3


@dataclass(frozen=True)
class Signal:
    name: str
    times: Array  # (N,) seconds, rising
    values: Array  # (N, D)

    @cached_property
    def rate(self) -> Rate | None:
        return Rate.of(np.diff(self.times))

    @property
    def period(self) -> float:
        return self.rate.period if self.rate else np.inf

    @property
    def is_regular(self) -> bool:
        """Otherwise it is sent when it changes, and stands until then."""
        near = np.abs(np.diff(self.times) / self.period - 1) < _NEAR
        return len(near) > 3 and bool(near.mean() > _REGULAR_SHARE)


def _grid(states: list[Signal], commands: Sequence[Signal], period: float | None) -> Array:
    """The stamps of the signal that sets the pace: the command, unless every state is slower."""
    regular = [*states, *(x for x in commands if x.is_regular)]
    fastest = min(states, key=lambda x: x.period)
    rivals = [*(x for x in commands if x.is_regular), fastest]
    if period:
        rivals = [x for x in regular[::-1] if x.period <= SAME_PERIOD * period] or [fastest]
    slowest = max(x.period for x in rivals)
    pace = next(x for x in rivals if SAME_PERIOD * x.period >= slowest)
    if not pace.rate:
        raise UnderstudyError(f"'{pace.name}' has only one time stamp")
    # Its own gaps are filled: a command that is not sent again still stands.
    stamps = np.unique(np.append(pace.times, max(fastest.times[-1], pace.times[-1]) + 2 * slowest))
    counts = np.diff(stamps) / pace.period
    counts = np.where(np.diff(stamps) > pace.rate.longest, counts.round(), 1)
    check_declared("its rows on one period", (int(counts.sum()),), np.dtype(float))
    ticks = np.append(0, counts.cumsum())
    stamps[-1] = stamps[-2] + counts[-1] * pace.period
    return np.asarray(np.interp(np.arange(ticks[-1]), ticks, stamps))


def _covered(signal: Signal, grid: Array, margin: float) -> Array:
    """Where it has a sample nearby, or samples on both sides with no gap between."""
    assert signal.rate
    after = np.searchsorted(signal.times, grid - margin).clip(max=len(signal.times) - 1)
    before, later = signal.times[(after - 1).clip(0)], signal.times[after]
    is_between = (before <= grid) & (grid <= later) & (later - before <= signal.rate.longest)
    return np.asarray(is_between | (np.abs(later - grid) <= margin))


def from_signals(
    layout: str, states: Sequence[Signal], commands: Sequence[Signal], period: float | None
) -> Episodes:
    """One run, over the time in which all have values. `on_one_period` cuts it at its gaps."""
    measured = [x for x in states if x.is_regular] or [min(states, key=lambda x: x.period)]
    grid = _grid(measured, commands, period)
    step = float(np.median(np.diff(grid)))
    keep = grid >= max(x.times[0] for x in (*states, *commands)) - step / 2
    for signal in measured:
        keep &= _covered(signal, grid, min(step, signal.period) / 2)
    if len(grid := grid[keep]) < 2:
        spans = (f"'{x.name}' {x.times[0]:g} to {x.times[-1]:g} s" for x in (*states, *commands))
        raise UnderstudyError(f"its signals do not overlap in time: {', '.join(spans)}")
    observations = [
        (interpolated if any(x is y for y in measured) else held)(x.times, x.values, grid)
        for x in states
    ]
    actions = [commanded(x.times, x.values, grid, step) for x in commands]
    episodes = assemble(
        layout,
        Column("observations", np.hstack(observations)),
        Column("actions", np.hstack(actions)) if actions else None,
        ends=Column("ends", grid == grid[-1]),
    )
    rates = {
        f"every {x.period:.2g} s" if x.is_regular else "on change" for x in (*states, *commands)
    }
    if len(rates) > 1:
        episodes.warnings.append(
            f"its signals come {', '.join(sorted(rates))}; states are interpolated and commands "
            f"held, to give a row every {step:.3g} s"
        )

    def parts(signals: Sequence[Signal]) -> Parts:
        return {x.name: x.values.shape[1] for x in signals}

    return replace(
        episodes, times=grid, observation_parts=parts(states), action_parts=parts(commands)
    )
