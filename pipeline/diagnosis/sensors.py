"""Sensors that are dead, or that froze for a while."""

from collections.abc import Collection, Iterator

import numpy as np

from ..datasets.episodes import Array, Episodes
from .findings import Finding, ages, duration, names_of, place

_SHORTEST, _LONG, _NAMED = 20, 200, 3  # steps, steps, and stretches
_LIVELY, _RESTLESS = 0.5, 0.9  # Shares of the steps in which a reading changes.
_LEAP = 4  # times a large step of that reading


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
    """Each as its first row, its length, and whether the data settles that the sensor froze."""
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
    is_settled = is_leap[ends] | (never_recovers & (liveliness > _RESTLESS))
    return list(np.column_stack([firsts, lengths, is_settled])[is_odd])


def frozen_sensors(episodes: Episodes, inputs: Collection[int]) -> tuple[list[Finding], Array]:
    """And the rows to leave out.

    A stuck part also gives a constant reading, but moves on smoothly. A sensor that froze catches
    up with a leap, or never does. Where no command changes either, the machine merely rests.
    """
    findings, left_out = [], np.zeros(len(episodes), bool)
    is_first, actions = ages(episodes) == 0, episodes.actions
    moves = np.append(0, (actions[1:] != actions[:-1]).any(1).cumsum())
    for column, name in enumerate(names_of(episodes)[0]):
        stretches = [] if column in inputs else _frozen_stretches(episodes, column, is_first, moves)
        for is_settled in (True, False):
            if not (own := [x[:2] for x in stretches if x[2] == is_settled]):
                continue
            listed = "; ".join(
                f"at {episodes.observations[row, column]:g} for {duration(episodes, length)}, "
                f"from {place(episodes, row)}"
                for row, length in own[:_NAMED]
            )
            listed += f"; and {len(own) - _NAMED} more times" * (len(own) > _NAMED)
            outcome = "If its sensor froze, leave those rows out"
            if is_settled:
                outcome = f"Its sensor froze, so those {sum(x[1] for x in own):,} rows are left out"
                for row, length in own:
                    left_out[row : row + length] = True
            findings.append(
                Finding(f"{name} stands still while the commands vary: {listed}. {outcome}")
            )
    return findings, left_out
