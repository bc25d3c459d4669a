"""Rows whose observation was taken after their action, as when a loop logs what `step` returns."""

from dataclasses import replace

import numpy as np

from ..core.errors import UnderstudyError
from ..datasets.episodes import Array, Episodes
from .findings import Finding, Regression, names_of, rows_with_past

_FAR_BETTER, _FEWEST_SHOWN = 0.25, 20
_KEY = "check.observed_after_action"


def _realigned(episodes: Episodes) -> Episodes:
    """Pair each observation with the next row's action. Each episode loses one step."""
    if episodes.lengths.max() < 2:
        raise UnderstudyError(f"{_KEY}: isolated rows cannot be shifted")
    is_last = np.roll(episodes.ages == 0, -1)
    rewards = episodes.rewards
    shifted = replace(
        episodes,
        actions=np.roll(episodes.actions, -1, 0),
        rewards=None if rewards is None else np.roll(rewards, -1),
        terminated=np.roll(episodes.terminated, -1),
        has_successor=~is_last,
        stored_successors=None,
        final_observations=episodes.observations[is_last],
    )
    return shifted.only_rows(~is_last)


def _steps(episodes: Episodes, lag: int) -> tuple[list[Array], Array]:
    """Give the inputs and targets that explain each change by the action `lag` rows back."""
    rows, seen = rows_with_past(episodes, 2), episodes.observations
    inputs = [seen[rows - 1], seen[rows - 2], episodes.actions[rows - lag]]
    return inputs, seen[rows] - seen[rows - 1]


def _suspect(logs: Episodes) -> tuple[int, Regression] | None:
    """Find a column whose change the same row's action explains better than the earlier ones do."""
    if logs.stored_successors is not None or len(rows := rows_with_past(logs, 2)) < 2:
        return None
    inputs, changes = _steps(logs, 0)
    own = Regression(inputs, changes)
    usual = Regression([*inputs[:2], logs.actions[rows - 1], logs.actions[rows - 2]], changes)
    # Feedback also ties an action to its row's observation. But an action that caused the change
    # is explained far better once the earlier observations are added, and feedback is not.
    static, dynamic = (
        Regression([logs.observations[rows], *inputs[:x]], inputs[2]).variances for x in (0, 2)
    )
    is_traced = (dynamic < _FAR_BETTER * static) & (static > 0.01 * inputs[2].var(0))
    has_room = usual.variances > 1e-4 * changes.var(0)
    ratios = np.where(has_room, own.variances / usual.variances.clip(1e-30), 1)
    is_suspect = usual.is_sound and is_traced.any() and ratios.min() < _FAR_BETTER
    return (int(ratios.argmin()), own) if is_suspect else None


def _expert_lag(expert: Episodes, column: int, law: Regression) -> int | None:
    """Find the lag of the actions, 0 or 1, at which the expert obeys the logs' fitted law."""
    errors = []
    for lag in (0, 1):
        inputs, changes = _steps(expert, lag)
        errors.append(np.square(law.misses(inputs, changes)[:, column]).mean())
    allowed = max(4 * law.variances[column], 0.01 * changes[:, column].var())
    return int(np.argmin(errors)) if min(errors) < allowed else None


def in_order(
    logs: Episodes, expert: Episodes | None, observed_after: bool | None
) -> tuple[list[Finding], Episodes, Episodes | None]:
    """Shift the actions if the observations were taken after them. With None, find that out.

    A controller that acts on a noisy change, with no dither, leaves the same pattern. But a plant
    obeys its law under any controller, so the expert's runs settle it.
    """
    if observed_after:
        return [], _realigned(logs), _realigned(expert) if expert and expert.widths[1] else expert
    if observed_after is False or not (suspect := _suspect(logs)):
        return [], logs, expert
    name = names_of(logs)[0][suspect[0]]
    symptom = f"each row's action explains how {name} came to its value in that same row"
    if not expert or expert.widths != logs.widths or (expert.ages > 1).sum() < _FEWEST_SHOWN:
        text = (
            f"{symptom}, so the observations seem to be taken after the action. If so, set "
            f"{_KEY}=true, which shifts the actions by one row. If not, set it to false"
        )
        return [Finding(text, stops=True)], logs, expert
    if (lag := _expert_lag(expert, *suspect)) is None:
        text = (
            f"{symptom}, but the expert's runs do not confirm it. If the observations were taken "
            f"after the action, set {_KEY}=true, which shifts the actions by one row"
        )
        return [Finding(text)], logs, expert
    text = (
        f"{symptom}, so the observations were taken after the action. The actions are shifted by "
        f"one row, {'but not' if lag else 'and so are'} the expert's. {_KEY}=false prevents that"
    )
    return [Finding(text)], _realigned(logs), expert if lag else _realigned(expert)
