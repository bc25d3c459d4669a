"""Commands from which a model cannot learn what they do."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..datasets.episodes import Array, Episodes
from .findings import Finding, Regression, ages, duration, names_of, place, rows_with_past

_MOSTLY, _FEWEST_MOVES = 0.5, 5
_LITTLE, _NOTHING = 0.005, 1e-6  # Shares of a command's variance.
_LITTLE_WHEN_SLOW = 0.0005
_SLOW_ROWS, _TIME_SCALES = 20_000, (4, 8, 16, 32, 64, 128)
_ADVICE = "Record some runs with small offsets added to it, which `understudy experiment` writes"


def limits_and_rests(logs: Episodes, low: Array, high: Array) -> Iterator[Finding]:
    """`low` and `high` are the commands' limits."""
    is_first = ages(logs) == 0
    for column, name in enumerate(names_of(logs)[1]):
        values = logs.actions[:, column]
        is_at_limit = (values <= low[column]) | (values >= high[column])
        moves = np.count_nonzero(np.diff(values))
        if not moves:
            text = f"{name} is {values[0]:g} in every row, so the logs cannot show what it does"
            yield Finding(text, stops=not np.ptp(logs.actions, axis=0).any())
        elif moves < _FEWEST_MOVES:
            yield Finding(f"{name} changes only {moves} times in all the logs. {_ADVICE}")
        elif _MOSTLY < is_at_limit.mean() < 1:  # One that never leaves its limits is a switch.
            firsts = np.flatnonzero(np.diff(is_at_limit, prepend=False) | is_first)
            lengths = np.diff(firsts, append=len(values)) * is_at_limit[firsts]
            row = firsts[lengths.argmax()]
            yield Finding(
                f"{name} sits on a limit in {is_at_limit.mean():.0%} of the steps. The longest "
                f"stay is at {values[row]:g} for {duration(logs, lengths.max())}, from "
                f"{place(logs, row)}. The model learns little about the values between the limits"
            )


def _feedback_shares(logs: Episodes, rows: Array) -> Array:
    """Of each command's variance, the share that neither a static law nor a PID explains."""
    seen, actions = [logs.observations[rows - x] for x in range(3)], logs.actions[rows]
    # A command that follows a fresh dither leaves its trace in the next observations. Unlike a
    # law, it is then explained only with earlier ones, so the static law is given none.
    laws = (seen[:1], actions), (seen, actions - logs.actions[rows - 1])
    fits = [(Regression(*x), x[1].var(0)) for x in laws]
    shares = [x.variances / total.clip(1e-30) for x, total in fits if x.is_sound]
    return np.asarray(np.min([np.ones(actions.shape[1]), *shares], 0))


def _time_scale(logs: Episodes, inputs: Collection[int]) -> int | None:
    """The steps in which the slowest observation has lost much of its memory."""
    values, own = logs.observations[:_SLOW_ROWS].astype(float), ages(logs)[:_SLOW_ROWS]
    values = np.delete(values, list(inputs), 1)
    values, found = values[:, values.std(0) > 0], None
    for steps in _TIME_SCALES:
        if 4 * steps > np.median(logs.lengths) or 50 * steps > len(values) or not values.size:
            break
        rows, found = np.flatnonzero(own >= steps), steps
        if ((values[rows] - values[rows - steps]).var(0) > values.var(0)).all():
            break
    return found


def variation(logs: Episodes, inputs: Collection[int], has_other_source: bool) -> Iterator[Finding]:
    """With `has_other_source`, such as an expert's commands, a fixed law stops nothing."""
    names, varies = names_of(logs)[1], np.ptp(logs.actions, axis=0) > 0
    if len(rows := rows_with_past(logs, 2)) < 2:
        return
    shares, slow_shares = _feedback_shares(logs, rows), np.ones(len(names))
    if steps := _time_scale(logs, inputs):
        count = len(rows_with_past(logs, 0))
        actions = logs.actions[:count].astype(float)
        if (law := Regression([logs.observations[:count]], actions)).is_sound:
            own, total = (uniform_filter1d(x, steps, 0).var(0) for x in (law.residuals, actions))
            slow_shares = own / total.clip(1e-30)
    for column in np.flatnonzero(varies):
        if (share := shares[column]) < _LITTLE:
            rest = "all" if share < _NOTHING else f"all but {share:.2%}"
            yield Finding(
                f"{names[column]} is a function of the observations, which explain {rest} of its "
                f"variance. So a model can hardly tell what it does. {_ADVICE}",
                stops=bool((shares[varies] < _NOTHING).all()) and not has_other_source,
            )
        elif steps and slow_shares[column] < _LITTLE_WHEN_SLOW:
            yield Finding(
                f"the system responds over about {duration(logs, steps)}, and over such times "
                f"{names[column]} only follows the observations. Its other changes are too quick "
                f"to show a lasting effect. {_ADVICE}"
            )
