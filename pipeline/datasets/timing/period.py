"""Cut episodes where their clock breaks, and put all of them on one control period."""

from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ..config import ColumnsConfig
from ..episodes import Array, Episodes, Parts
from ..outliers import without_outliers
from .clock import Rate
from .resampling import held
from .signals import SAME_PERIOD, Signal, is_steady, on_grid

_USUAL = ColumnsConfig()
_UNEVEN = 0.2  # A clock with a larger share of odd steps is resampled.
_FAR_SLOWER = 2  # Beyond this ratio, slowing the other files down costs more than it gains.
_COARSE_SHARE = 0.25  # With a larger share of repeated stamps, the clock is too coarse.
_FEWEST_STEPS = 5  # Fewer steps do not tell a file's period.
_NOTABLE_JITTER = 0.1  # A jitter of this share of the period gets a warning.
_IRREGULAR = 0.4  # With a jitter of this share, rows have no period to speak of.


def _intervals(episodes: Episodes) -> Array:
    """Return the time from each row to the next, with NaN at an episode's end."""
    assert episodes.times is not None
    intervals = np.diff(episodes.times, append=np.nan)
    intervals[episodes.last_rows] = np.nan
    return intervals


def _with_sound_clock(episodes: Episodes) -> Episodes:
    """Make the times rise within each episode, and set `period` to the file's own."""
    if episodes.times is None:
        return episodes
    if (back := _intervals(episodes) < 0).any():
        episodes.warnings.append(f"its clock jumps back {back.sum()} times; episodes are cut there")
        episodes = episodes.cut(back, keeps_returns=len(episodes.lengths) == 1)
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
        episodes = episodes.only_rows(~np.isin(np.arange(len(episodes)), twins))
    is_known = (intervals > 0).sum() >= _FEWEST_STEPS
    # Short steps among the usual ones are not jitter, and would pull the mean down.
    usual = intervals[(intervals > rate.longest / 3) & (intervals <= rate.longest)]
    own = float(usual.mean()) if len(usual) and np.ptp(usual) < rate.period / 20 else rate.period
    return replace(episodes, period=episodes.period or (own if is_known else None))


def _signals(kind: str, parts: Parts, clock: Signal, values: Array) -> list[Signal]:
    parts = parts or {kind: values.shape[1]}
    pieces = np.split(values, np.cumsum(list(parts.values()))[:-1], axis=1)
    return [clock.with_values(name, x) for name, x in zip(parts, pieces, strict=True) if x.size]


def _resampled(episodes: Episodes, period: float, columns: ColumnsConfig) -> Episodes:
    """Put the episodes on even steps, which must be no shorter than their own."""
    episodes = without_outliers(episodes)  # A filter would spread them over their neighbours.
    assert episodes.period
    own = episodes.period * np.arange(len(episodes)) if episodes.times is None else episodes.times
    # All episodes go on one rising clock, with room between them.
    intervals = np.nan_to_num(_intervals(replace(episodes, times=own)), nan=10 * period)
    times = np.append(0, intervals[:-1].cumsum())
    firsts, lasts = times[episodes.starts], times[episodes.last_rows]
    lengths = ((lasts - firsts) / period + 1e-4).astype(int) + 1
    last_rows = np.cumsum(lengths) - 1
    steps = np.arange(lengths.sum()) - np.repeat(last_rows + 1 - lengths, lengths)
    grid = (np.repeat(firsts, lengths) + period * steps).clip(max=np.repeat(lasts, lengths))
    has_successor, terminated = np.ones(len(grid), bool), np.zeros(len(grid), bool)
    has_successor[last_rows], terminated[last_rows] = False, episodes.terminated[episodes.last_rows]
    rewards, flags = episodes.rewards, episodes.is_open_loop
    if rewards is not None:
        rewards = np.bincount(np.searchsorted(grid, times + 1e-4 * period) - 1, rewards, len(grid))
    notes = [f"its rows are {episodes.period:.3g} s apart, and were resampled to {period:g} s"]
    clock = Signal("time", times, times)
    states = _signals("observation", episodes.observation_parts, clock, episodes.observations)
    commands = _signals("action", episodes.action_parts, clock, episodes.actions)
    observations, actions = on_grid(states, commands, grid, period, columns, notes)
    return replace(
        episodes,
        observations=observations,
        actions=actions,
        rewards=rewards,
        stored_successors=None,
        final_observations=None,
        is_open_loop=None if flags is None else held(times, flags, grid),
        file_rows=None,
        has_successor=has_successor,
        terminated=terminated,
        lengths=lengths,
        warnings=[*episodes.warnings, *notes],
        times=None,
        stamps=np.repeat(own[episodes.starts], lengths) + period * steps,
        period=period,
        jitter=None,
    )


def _on_period(episodes: Episodes, period: float, columns: ColumnsConfig) -> Episodes:
    """Cut the episodes at their clock's gaps, and resample them if they are faster or uneven."""
    own, is_uneven = episodes.period or period, False
    if own > SAME_PERIOD * period:
        raise UnderstudyError(
            f"its rows are {own:.3g} s apart, so they cannot give steps of {period:g} s. Raise "
            "data.period, or give the clock's unit in data.columns.time_unit"
        )
    if episodes.times is not None and (rate := Rate.of(intervals := _intervals(episodes))):
        longest, steps = max(rate.longest, period), intervals[intervals > 0]
        # This finds bursts, a solver's varying steps, and a logger that skips every third beat.
        odd = (steps > rate.longest).mean() > _UNEVEN or (steps < own / 2).mean() > _UNEVEN / 4
        if is_uneven := bool(episodes.period and odd and is_steady(steps)):
            longest = max(longest, 1.2 * float(np.quantile(steps, 0.9)))
        if (gaps := intervals > (longest if episodes.period else 1.5 * period)).any():
            episodes.warnings.append(
                f"its clock has {gaps.sum()} gap{'s' * int(gaps.sum() > 1)}; "
                "episodes are cut there, and their returns are not counted"
            )
            episodes = episodes.cut(gaps)
        episodes = replace(episodes, jitter=rate.jitter)
    # Rows with rewards or successors are a task's own steps, however long each one took.
    are_samples = episodes.stored_successors is None and episodes.rewards is None
    if SAME_PERIOD * own < period or (is_uneven and are_samples):
        return _resampled(episodes, period, columns)
    if episodes.times is not None and (episodes.jitter or 0) > _NOTABLE_JITTER * period:
        episodes.warnings.append(
            f"its steps' lengths jitter by {(episodes.jitter or 0) / period:.0%} of the period. "
            "They are taken as even; a longer data.period would lessen that error"
        )
    return replace(episodes, times=None, stamps=episodes.times, period=period)


def _slowest(pieces: list[Episodes]) -> float | None:
    """Return the mean period of the slowest files, to as many digits as their clocks bear out."""
    if not (timed := [x for x in pieces if x.period]):
        return None
    periods = np.array([x.period for x in timed], float)
    weights = (SAME_PERIOD * periods >= periods.max()) * [len(x) for x in timed]
    period, slowest = float(np.average(periods, weights=weights)), timed[int(periods.argmax())]
    rate = None if slowest.times is None else Rate.of(_intervals(slowest))
    return float(f"{period:.{3 if rate and rate.jitter > 1e-3 * period else 5}g}")


def _leave_out_strays(named: dict[str, Episodes]) -> None:
    """Drop a few files that are so slow that they would cost more rows than they bring."""
    timed = {name: (x.period, len(x)) for name, x in named.items() if x.period}
    periods, rows = np.array(list(timed.values())).reshape(-1, 2).T
    for usual in np.unique(periods)[:-1][np.diff(np.log(np.unique(periods))) > 0.4]:
        is_slow, seconds = periods > usual, periods * rows
        are_few = 3 * is_slow.sum() <= len(rows) or (
            is_slow.sum() == 1 and 10 * rows[is_slow].sum() < rows.sum()
        )
        if are_few and seconds[~is_slow].sum() / usual > 1.5 * seconds.sum() / periods.max():
            strays = [name for name, slow in zip(timed, is_slow, strict=True) if slow]
            notes = [
                f"{name} is left out, since its rows are {named.pop(name).period:.3g} s apart and "
                f"most files' {usual:.3g} s. A longer data.period takes it in"
                for name in strays
            ]
            next(iter(named.values())).warnings.extend(notes)
            return


def on_one_period(
    named: dict[str, Episodes],
    period: float | None,
    at_least: float | None,
    columns: ColumnsConfig,
    is_expert: bool,
) -> dict[str, Episodes]:
    """Put the files on `period` in place, or else on the period of the slowest file.

    `at_least` is the expert's period. An expert keeps its own if that is longer than `period`.
    """
    for name in named:
        named[name] = _with_sound_clock(named[name])
    if not period:
        _leave_out_strays(named)
    slowest = _slowest(list(named.values()))
    if slowest and at_least and at_least > SAME_PERIOD * slowest and not period:
        if at_least > SAME_PERIOD * _FAR_SLOWER * slowest:
            raise UnderstudyError(
                f"the logs have a row every {slowest:g} s, and the expert every {at_least:g} s. "
                f"Say how often the policy is to act in data.period: {at_least:g} slows the logs "
                f"down, and {slowest:g} takes the expert's rows as single examples"
            )
        slowest = at_least
    if is_expert and period and slowest and slowest > SAME_PERIOD * period:
        period = None
    period = period or slowest
    for name, x in named.items():
        with blaming(name):
            named[name] = _on_period(x, period, columns) if period else replace(x, times=None)
    return named


def period_for_logs(expert: Episodes | None) -> float | None:
    """Return the shortest period that the logs may have. An irregular expert sets none."""
    is_regular = expert and (expert.jitter or 0) < _IRREGULAR * (expert.period or 0)
    return expert.period if expert and is_regular else None


def on_period_of(expert: Episodes, logs: Episodes, columns: ColumnsConfig = _USUAL) -> Episodes:
    """Bring the demonstrations to the period of the logs."""
    if not logs.period or not expert.period:
        if logs.period and len(expert.lengths) < len(expert):
            expert.warnings.append(
                f"it has no time column, so its rows are taken to be {logs.period:g} s apart"
            )
        return expert
    if expert.period > SAME_PERIOD * logs.period:
        expert.warnings.append("its rows are over a step apart, so they count as isolated pairs")
        return replace(expert.cut(np.ones(len(expert), bool)), period=logs.period)
    is_faster = SAME_PERIOD * expert.period < logs.period
    return _resampled(expert, logs.period, columns) if is_faster else expert
