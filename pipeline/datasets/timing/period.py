"""Cut episodes where their clock breaks, and put all of them on one control period."""

from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ..cutting import cut, only_rows
from ..episodes import Array, Episodes
from .clock import Rate
from .resampling import commanded, interpolated

SAME_PERIOD = 1.05  # at most this ratio
_COARSE_SHARE = 0.25  # of repeated stamps
_FEWEST_STEPS = 5  # that tell a file's period
_NOTABLE_JITTER, _IRREGULAR = 0.1, 0.4  # periods


def _intervals(episodes: Episodes) -> Array:
    """(N,): the time to the next row, and NaN at an episode's end."""
    assert episodes.times is not None
    intervals = np.diff(episodes.times, append=np.nan)
    intervals[episodes.last_rows] = np.nan
    return intervals


def _with_sound_clock(episodes: Episodes) -> Episodes:
    """Its times then rise within each episode, and `period` is the file's own."""
    if episodes.times is None:
        return episodes
    if (back := _intervals(episodes) < 0).any():
        episodes.warnings.append(f"its clock jumps back {back.sum()} times; episodes are cut there")
        episodes = cut(episodes, back, is_partial=len(episodes.lengths) > 1)
    repeats = (intervals := _intervals(episodes)) == 0
    twins = np.flatnonzero(repeats)
    for values in (episodes.observations, episodes.actions):
        twins = twins[(values[twins] == values[twins + 1]).all(1)]
    if not (rate := Rate.of(intervals)):
        if repeats.any():
            episodes.warnings.append("its clock never advances within an episode, and is not used")
        return replace(episodes, times=None)
    if (fresh := repeats.sum() - len(twins)) > _COARSE_SHARE * (intervals >= 0).sum():
        period = float(intervals[even := intervals <= rate.longest].mean())
        episodes.warnings.append(
            f"{repeats.sum()} time stamps are repeated, since the clock ticks only every "
            f"{rate.period:.3g} s; rows are taken as evenly spaced"
        )
        times = np.append(0, np.where(even, period, np.nan_to_num(intervals))[:-1].cumsum())
        return replace(episodes, times=times, period=period)
    if repeats.any():
        episodes.warnings.append(
            f"{repeats.sum()} time stamps are repeated; {len(twins)} rows that only repeat "
            f"another are left out, and {fresh} are kept"
        )
        episodes = only_rows(episodes, ~np.isin(np.arange(len(episodes)), twins))
    is_known = (intervals > 0).sum() >= _FEWEST_STEPS
    return replace(episodes, period=episodes.period or (rate.period if is_known else None))


def resampled(episodes: Episodes, period: float) -> Episodes:
    """On a longer period."""
    assert episodes.period
    if episodes.times is None:
        episodes = replace(episodes, times=episodes.period * np.arange(len(episodes)))
    # One rising clock for all episodes, with room between them.
    times = np.append(0, np.nan_to_num(_intervals(episodes), nan=3 * period)[:-1].cumsum())
    firsts, lasts = times[episodes.starts], times[episodes.last_rows]
    lengths = ((lasts - firsts) / period + 1e-4).astype(int) + 1
    last_rows = np.cumsum(lengths) - 1
    steps = np.arange(lengths.sum()) - np.repeat(last_rows + 1 - lengths, lengths)
    grid = (np.repeat(firsts, lengths) + period * steps).clip(max=np.repeat(lasts, lengths))
    has_successor, terminated = np.ones(len(grid), bool), np.zeros(len(grid), bool)
    has_successor[last_rows], terminated[last_rows] = False, episodes.terminated[episodes.last_rows]

    def summed(rewards: Array | None) -> Array | None:
        if rewards is None:
            return None
        return np.bincount(np.searchsorted(grid, times + 1e-4 * period) - 1, rewards, len(grid))

    note = f"its rows are {episodes.period:.3g} s apart, and were resampled to {period:g} s"
    return replace(
        episodes,
        observations=interpolated(times, episodes.observations, grid),
        actions=commanded(times, episodes.actions, grid, period),
        rewards=summed(episodes.rewards),
        step_rewards=summed(episodes.step_rewards),
        stored_successors=None,
        final_observations=None,
        has_successor=has_successor,
        terminated=terminated,
        lengths=lengths,
        warnings=[*episodes.warnings, note],
        times=None,
        stamps=np.repeat(episodes.times[episodes.starts], lengths) + period * steps,  # type: ignore[index]
        period=period,
        jitter=None,
    )


def _on_period(episodes: Episodes, period: float) -> Episodes:
    own = episodes.period or period
    if own > SAME_PERIOD * period:
        raise UnderstudyError(
            f"its rows are {own:.3g} s apart, so they cannot give steps of {period:g} s. Raise "
            "data.period, or give the clock's unit in data.columns.time_unit"
        )
    if episodes.times is not None and (rate := Rate.of(intervals := _intervals(episodes))):
        longest = max(rate.longest, period) if episodes.period else 1.5 * period
        if (gaps := intervals > longest).any():
            episodes.warnings.append(
                f"its clock has {gaps.sum()} gap{'s' * int(gaps.sum() > 1)}; "
                "episodes are cut there, and their returns are not counted"
            )
            episodes = cut(episodes, gaps, is_partial=True)
        episodes = replace(episodes, jitter=rate.jitter)
    if SAME_PERIOD * own < period:
        return resampled(episodes, period)
    if (episodes.jitter or 0) > _NOTABLE_JITTER * period:
        episodes.warnings.append(
            f"its steps' lengths jitter by {(episodes.jitter or 0) / period:.0%} of the period. "
            "They are taken as even; a longer data.period would lessen that error"
        )
    return replace(episodes, times=None, stamps=episodes.times, period=period)


def _slowest(pieces: list[Episodes]) -> float | None:
    """The mean period of the slowest files, to as many digits as their clocks bear out."""
    if not (timed := [x for x in pieces if x.period]):
        return None
    periods = np.array([x.period for x in timed], float)
    weights = (SAME_PERIOD * periods >= periods.max()) * [len(x) for x in timed]
    period, slowest = float(np.average(periods, weights=weights)), timed[int(periods.argmax())]
    rate = None if slowest.times is None else Rate.of(_intervals(slowest))
    return float(f"{period:.{3 if rate and rate.jitter > 1e-3 * period else 5}g}")


def on_one_period(
    named: dict[str, Episodes], period: float | None = None, at_least: float | None = None
) -> dict[str, Episodes]:
    """In place. Without `period`, that is the slowest file's: faster rows can be thinned out."""
    for name in named:
        named[name] = _with_sound_clock(named[name])
    slowest = _slowest(list(named.values()))
    if slowest and at_least and at_least > SAME_PERIOD * slowest:
        slowest = at_least
    for name, episodes in named.items():
        with blaming(name):
            chosen = period or slowest
            named[name] = _on_period(episodes, chosen) if chosen else replace(episodes, times=None)
    return named


def period_for_logs(expert: Episodes | None) -> float | None:
    """The shortest that they may have. Pairs picked from a recording have stamps, but no period."""
    is_regular = expert and (expert.jitter or 0) < _IRREGULAR * (expert.period or 0)
    return expert.period if expert and is_regular else None


def on_period_of(expert: Episodes, logs: Episodes) -> Episodes:
    """The demonstrations at the period of the logs, which is no shorter than theirs."""
    if not logs.period or not expert.period:
        if logs.period and len(expert.lengths) < len(expert):
            expert.warnings.append(
                f"it has no time column, so its rows are taken to be {logs.period:g} s apart"
            )
        return expert
    if expert.period > SAME_PERIOD * logs.period:
        expert.warnings.append("its time stamps are irregular, so its rows count as isolated pairs")
        return replace(cut(expert, np.ones(len(expert), bool), is_partial=True), period=logs.period)
    return resampled(expert, logs.period) if SAME_PERIOD * expert.period < logs.period else expert
