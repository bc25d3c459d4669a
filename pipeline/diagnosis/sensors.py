"""Sensors that are dead, or that froze for a while."""

from collections.abc import Collection, Iterator

import numpy as np

from ..datasets.episodes import Array, Episodes
from .findings import Finding, duration, names_of, place

_SHORTEST, _LONG = 20, 200  # They count the steps for which a reading stands still.
_NAMED = 3  # A message lists this many stretches.
_LIVELY, _RESTLESS = 0.5, 0.9  # They are shares of the steps in which a reading changes.
_LEAP = 4  # A leap is this many times a large step of its reading.


def dead_sensors(
    logs: Episodes, inputs: Collection[int], aimed: Collection[int]
) -> Iterator[Finding]:
    names = names_of(logs)[0]
    dead = [x for x in np.flatnonzero(np.ptp(logs.observations, axis=0) == 0) if x not in inputs]
    for column in (x for x in dead if x in aimed):
        yield Finding(
            f"{names[column]} reads {logs.observations[0, column]:g} in every row, so nothing "
            "shows how to bring it to its target. Is its sensor dead?",
            stops=True,
        )
    if others := [f"{names[x]} ({logs.observations[0, x]:g})" for x in dead if x not in aimed]:
        yield Finding(
            f"these columns are constant, and are ignored: {', '.join(others)}. If one is a "
            "sensor, it is dead"
        )


def _frozen_stretches(
    episodes: Episodes, column: int, is_first: Array, moves: Array
) -> list[Array]:
    """Find where a lively reading stays constant for too long to be chance.

    Each stretch is its first row, its length, and whether the sensor certainly froze. `moves`
    counts the changes of the commands up to each row.
    """
    values = episodes.observations[:, column]
    steps = np.abs(np.diff(values, prepend=values[:1]))
    firsts = np.flatnonzero((steps > 0) | is_first)
    lengths = np.diff(firsts, append=len(values))
    firsts, lengths = firsts[lengths >= _SHORTEST], lengths[lengths >= _SHORTEST]
    if not len(firsts) or 2 * lengths.sum() > len(values):
        return []
    changes = steps[(steps > 0) & ~is_first]
    liveliness = len(changes) / max(1, (~is_first).sum() - lengths.sum())
    affected = np.unique(np.searchsorted(episodes.last_rows, firsts))
    # A part that rests in most episodes does so by design.
    if liveliness < _LIVELY or len(affected) > max(3, len(episodes.lengths) / 2):
        return []
    ends, leap = firsts + lengths, _LEAP * np.quantile(changes, 0.95)
    is_leap = np.append((steps > leap) & ~is_first, False)
    leaps, is_last = is_leap[firsts] | is_leap[ends], np.append(is_first, True)[ends]
    # A reading that glides to its extreme and stays there is saturated, or at a stop.
    is_extreme = np.isin(values[firsts], [values.min(), values.max()])
    is_whole = is_first[firsts] & is_last
    # One that creeps into its value, by less than a few of its finest steps, has merely settled.
    is_abrupt = steps[firsts] > max(2.5 * changes.min(), 0.2 * np.median(changes))
    is_odd = (~is_extreme & (is_abrupt | (lengths >= _LONG))) | leaps | is_whole
    is_odd &= moves[ends - 1] > moves[firsts]
    is_odd &= lengths * np.log1p(-min(liveliness, 0.999)) < -np.log(1e6 * len(values))
    # A machine that has got stuck never recovers either, but it creeps to its standstill.
    never_recovers = is_last & ~episodes.terminated[ends - 1] & (is_abrupt | is_whole)
    has_frozen = is_leap[ends] | (never_recovers & (liveliness > _RESTLESS))
    return list(np.column_stack([firsts, lengths, has_frozen])[is_odd])


def frozen_sensors(episodes: Episodes, inputs: Collection[int]) -> tuple[list[Finding], Array]:
    """Report readings that stand still, and mark the rows in which a sensor certainly froze.

    A stuck part also gives a constant reading, but moves on smoothly. A sensor that froze catches
    up with a leap, or never does. Where no command changes either, the machine merely rests.
    """
    is_first, actions, names = episodes.ages == 0, episodes.actions, names_of(episodes)[0]
    moves = np.append(0, (actions[1:] != actions[:-1]).any(1).cumsum())
    findings, left_out = [], np.zeros(len(episodes), bool)
    stretches = [
        (column, *x)
        for column in np.setdiff1d(range(len(names)), list(inputs))
        for x in _frozen_stretches(episodes, column, is_first, moves)
    ]
    for has_frozen in (True, False):
        if not (own := [x[:3] for x in stretches if x[3] == has_frozen]):
            continue
        # A machine that stalls stops all its readings, so those that end together are one event.
        events = {row + length: (column, row, length) for column, row, length in reversed(own)}
        listed = "; ".join(
            f"{names[column]} at {episodes.observations[row, column]:g} for "
            f"{duration(episodes, length)}, from {place(episodes, row)}"
            for column, row, length in sorted(events.values(), key=lambda x: x[1])[:_NAMED]
        )
        listed += f"; and {len(events) - _NAMED} more" * (len(events) > _NAMED)
        outcome = "If a sensor froze, leave those rows out"
        if has_frozen:
            for _, row, length in own:
                left_out[row : row + length] = True
            outcome = f"A sensor froze, so those {left_out.sum():,} rows are left out"
        still = [*dict.fromkeys(names[x[0]] for x in own)]
        verb = "stands" if len(still) == 1 else "stand"
        findings.append(
            Finding(f"{', '.join(still)} {verb} still while the commands vary: {listed}. {outcome}")
        )
    return findings, left_out
