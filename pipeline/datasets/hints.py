"""What a data set's columns seem to be, where that calls for a setting."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.centring import NO_CENTRING, Centring
from ..core.names import column_names
from .episodes import Episodes
from .spaces import count_outside

if TYPE_CHECKING:
    from ..core.task import Task
    from ..core.window import Window

_ROWS = 200_000
_WIDER, _SMALLER, _FEWEST_ROWS, _NAMED = 4, 30, 10, 6
_MARGIN = 0.05  # It is a share of the logs' range.
_SAME_UNITS = "Are the units and the order of the columns the same?"
_SELDOM = 0.05  # It is a share of the steps.
_SLOW, _USEFUL = 0.01, 0.05  # They are changes in one step, in standard deviations.


def column_hints(episodes: Episodes, window: "Window | None" = None) -> Iterator[str]:
    rows = np.flatnonzero(episodes.has_successor[:_ROWS])
    if episodes.image_shape or not len(rows):
        return
    predicted = window.predicted if window else range(episodes.widths[0])
    angles = {angle.column for angle in window.angles} if window else set()
    before = episodes.observations[rows]
    jumps = np.abs(episodes.next_observations(rows) - before)
    names = column_names(episodes.observation_parts, episodes.widths[0], "column")
    shares = (jumps > 0).mean(0)
    for turn in (math.tau, 360.0):
        # Its steps are either small or nearly a whole turn.
        is_between = ((jumps > 0.4 * turn) & (jumps < 0.7 * turn)).any(0)
        wraps = (np.abs(jumps.max(0) / turn - 1) < 0.1) & ~is_between & (shares > _SELDOM)
        if found := [names[x] for x in np.flatnonzero(wraps) if x not in angles]:
            yield (
                f"{', '.join(found)} seems to wrap, since it jumps by about {turn:.3g}. "
                "If it is an angle, name it in system.angles"
            )
    is_stepwise = (shares > 0) & (shares < _SELDOM)
    if found := [names[x] for x in predicted if is_stepwise[x]]:
        yield (
            f"{', '.join(found)} changes in few steps. If it is a set-point or a goal, "
            "name it in system.inputs"
        )
    moving = [x for x in predicted if shares[x] >= _SELDOM]
    if moving and episodes.period:
        fastest = float((jumps.mean(0)[moving] / before.std(0)[moving].clip(1e-30)).max())
        if fastest < _SLOW:
            yield (
                f"in a step of {episodes.period:g} s, no observation moves by over {fastest:.1%} "
                "of its spread, so an imagined episode sees little happen. Try a data.period of "
                f"{episodes.period * _USEFUL / fastest:.1g}"
            )


def beyond_the_logs(expert: Episodes, offline: Episodes) -> Iterator[str]:
    if expert.actions.size:
        low, high = offline.actions.min(0), offline.actions.max(0)
        margin = _MARGIN * (high - low)
        if count := count_outside(expert.actions, low - margin, high + margin):
            yield (
                f"{count} of its action values lie beyond the range of the logs, "
                "so the model has not seen such actions"
            )


def beyond_the_task(episodes: Episodes, task: "Task") -> Iterator[str]:
    if not task.observation_bounds:
        return
    low, high = np.array(task.observation_bounds)
    own = np.quantile(episodes.observations[:: len(episodes) // _ROWS + 1], [0.01, 0.99], axis=0)
    margin = _MARGIN * np.where(np.isfinite(high - low), high - low, own[1] - own[0])
    names = column_names(episodes.observation_parts, len(low), "observation")
    if found := [
        f"{names[x]} runs from {own[0, x]:.3g} to {own[1, x]:.3g}, and in {task.name} from "
        f"{low[x]:.3g} to {high[x]:.3g}"
        for x in np.flatnonzero((own[0] < low - margin) | (own[1] > high + margin))[:_NAMED]
    ]:
        yield f"{'; '.join(found)}. {_SAME_UNITS}"


def ranges_that_disagree(
    expert: Episodes, offline: Episodes, centring: Centring = NO_CENTRING
) -> Iterator[str]:
    """Warn of columns whose ranges differ so much that the unit or the order may be wrong."""
    for role, kind in (("observations", "observation"), ("actions", "action")):
        shown, logged = (getattr(x, role)[:: len(x) // _ROWS + 1] for x in (expert, offline))
        if shown.shape[1] != logged.shape[1] or len(shown) < _FEWEST_ROWS:
            continue
        own, usual = (np.quantile(x, [0.01, 0.99], axis=0) for x in (shown, logged))
        span, reach = usual[1] - usual[0], np.abs(usual).max(0)
        is_odd = (
            (own[1] - own[0] > _WIDER * span)
            | (own[0] > usual[1] + span)
            | (own[1] < usual[0] - span)
        )
        # An expert may keep a state small, but hardly all that it commands.
        is_odd |= (role == "actions") & (_SMALLER * np.abs(own).max(0) < reach) & (own[1] > own[0])
        parts = getattr(expert, f"{kind}_parts") or getattr(offline, f"{kind}_parts")
        names = column_names(parts, shown.shape[1], kind)
        names = centring.labels(names) if role == "observations" else names
        if found := [
            f"{names[x]} runs from {own[0, x]:.3g} to {own[1, x]:.3g}, and in the logs from "
            f"{usual[0, x]:.3g} to {usual[1, x]:.3g}"
            for x in np.flatnonzero(is_odd & (span > 0))[:_NAMED]
        ]:
            yield f"{'; '.join(found)}. {_SAME_UNITS}"
