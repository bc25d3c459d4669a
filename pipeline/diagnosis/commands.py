"""Commands from which a model cannot learn what they do."""

from collections.abc import Collection, Iterator

import numpy as np

from ..datasets.episodes import Array, Episodes
from .findings import Finding, Regression, duration, names_of, place, rows_with_past

_MOSTLY, _FEWEST_MOVES, _MANY_LEVELS = 0.5, 5, 30
# These are shares of a command's variance that the observations do not explain.
_LITTLE, _LITTLE_WHEN_SLOW, _NOTHING = 0.005, 0.0005, 1e-6
_SLOW_ROWS, _TIME_SCALES = 20_000, (4, 8, 16, 32, 64, 128)
_ADVICE = "Record some runs with small offsets added to it, which `understudy experiment` writes"


def limits_and_rests(logs: Episodes, low: Array, high: Array) -> Iterator[Finding]:
    """Report commands that hardly ever change, or that mostly sit on `low` or `high`."""
    is_first = logs.ages == 0
    for column, name in enumerate(names_of(logs)[1]):
        values = logs.actions[:, column]
        is_at_limit = (values <= low[column]) | (values >= high[column])
        moves = np.count_nonzero(np.diff(values))
        if not moves:
            text = f"{name} is {values[0]:g} in every row, so the logs cannot show what it does"
            yield Finding(text, stops=not np.ptp(logs.actions, axis=0).any())
        elif moves < _FEWEST_MOVES:
            yield Finding(f"{name} changes in only {moves} of the logged steps. {_ADVICE}")
        elif _MOSTLY < is_at_limit.mean() < 1:  # One that never leaves its limits is a switch.
            firsts = np.flatnonzero(np.diff(is_at_limit, prepend=False) | is_first)
            lengths = np.diff(firsts, append=len(values)) * is_at_limit[firsts]
            row = firsts[lengths.argmax()]
            yield Finding(
                f"{name} sits on a limit in {is_at_limit.mean():.0%} of the steps. The longest "
                f"stay is at {values[row]:g} for {duration(logs, lengths.max())}, from "
                f"{place(logs, row)}. The model learns little about the values between the limits"
            )


def _rounding(values: Array) -> float:
    """Estimate the variance that rounding adds. A command with few levels really is that coarse."""
    gaps = np.diff(np.unique(values))
    return float(gaps.min()) ** 2 / 12 if len(gaps) >= _MANY_LEVELS else 0.0


def _unexplained_shares(logs: Episodes, rows: Array) -> Array:
    """Compute the share of each command's variance that neither a static law nor a PID explains."""
    seen, actions = [logs.observations[rows - x] for x in range(3)], logs.actions[rows]
    # The static law gets no earlier observations. With them, it could seem to explain a dither
    # from the effect that the dither has had.
    laws = (seen[:1], actions, 1), (seen, actions - logs.actions[rows - 1], 2)
    shares, rounding = np.ones(actions.shape[1]), np.array([*map(_rounding, actions.T)])
    for inputs, targets, roundings in laws:
        if (fit := Regression(inputs, targets)).is_sound:
            total = targets.var(0).clip(1e-30)
            own, rounded = fit.variances / total, roundings * rounding / total
            # Rounding is no dither. But it could hide a small one, so such logs stop nothing.
            shares = np.minimum(shares, np.maximum(own - rounded, own.clip(max=_NOTHING)))
    return shares


def _time_scale(logs: Episodes, inputs: Collection[int]) -> int | None:
    """Find after how many steps the slowest observation no longer resembles its earlier value."""
    values, own = logs.observations[:_SLOW_ROWS].astype(float), logs.ages[:_SLOW_ROWS]
    values = np.delete(values, list(inputs), 1)
    values, found = values[:, values.std(0) > 0], None
    for steps in _TIME_SCALES:
        if 4 * steps > np.median(logs.lengths) or 50 * steps > len(values) or not values.size:
            break
        rows, found = np.flatnonzero(own >= steps), steps
        if ((values[rows] - values[rows - steps]).var(0) > values.var(0)).all():
            break
    return found


def variation(logs: Episodes, inputs: Collection[int], may_go_on: bool) -> Iterator[Finding]:
    """Report commands that only follow the observations, so that their effect cannot be learned.

    That stops training, unless `may_go_on`, as when an expert's commands show the effect.
    """
    names, varies = names_of(logs)[1], np.ptp(logs.actions, axis=0) > 0
    if len(rows := rows_with_past(logs, 2)) < 2:
        return
    shares, slow_shares = _unexplained_shares(logs, rows), np.ones(len(names))
    if steps := _time_scale(logs, inputs):
        count = max(len(rows_with_past(logs, 0)), 2 * steps)
        actions = logs.actions[:count].astype(float)
        if (law := Regression([logs.observations[:count]], actions)).is_sound:
            sums = (x.cumsum(0) for x in (law.residuals, actions))
            own, total = ((x[steps:] - x[:-steps]).var(0) for x in sums)  # Each sums some steps.
            slow_shares = own / total.clip(1e-30)
    for column in np.flatnonzero(varies):
        if (share := shares[column]) < _LITTLE:
            rest = "all" if share < 1e-4 else f"all but {share:.2%}"
            yield Finding(
                f"{names[column]} is a function of the observations, which explain {rest} of its "
                f"variance. So a model can hardly tell what it does. {_ADVICE}",
                stops=bool((shares[varies] < _NOTHING).all()) and not may_go_on,
            )
        elif steps and slow_shares[column] < _LITTLE_WHEN_SLOW:
            yield Finding(
                f"the system responds over about {duration(logs, steps)}, and over such times "
                f"{names[column]} only follows the observations. Its other changes are too quick "
                f"to show a lasting effect. {_ADVICE}"
            )
