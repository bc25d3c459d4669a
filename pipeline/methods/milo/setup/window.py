"""Settle what the model and the policy see: inputs, angles, and how much of the past."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from ....core.errors import UnderstudyError
from ....core.names import column_names, find_columns, split_unit
from ....core.task import Task
from ....core.types import Transitions
from ....core.window import Angle, Switch, Window
from ....datasets.episodes import Array, Episodes
from ....datasets.prepare import gather, spread_rows
from ....datasets.states import with_past, wrap_angles
from ....diagnosis.roles import column_hints
from ....dynamics.identification import Findings, identify, longest_history
from ....envs.config import SystemConfig
from ....envs.tasks import action_bound, is_preset
from ....maths.linear import ridge
from ....nets.familiarity import Familiarity

_PROBE_ROWS, _FEWEST_HELD_OUT, _ENOUGH_HELD_OUT, _FOLDS = 15_000, 50, 100, 5
_DEGREES = ("deg", "degree", "degrees", "°")
_FRESH_VALUES = 40
_TIME_CONSTANTS, _STRETCH = (3, 10, 30, 100), 30  # steps


def listed(columns: int | str | list[int | str] | None) -> list[int | str]:
    return [] if columns is None else columns if isinstance(columns, list) else [columns]


def _turn(name: str, values: Array) -> float:
    if split_unit(name)[1].lower() in _DEGREES or name.lower().endswith(("_deg", "_degrees")):
        return 360.0
    jumps = np.abs(np.diff(values))
    # In radians, no machine that can be controlled turns this far in most of its steps.
    if np.median(np.minimum(jumps % math.tau, -jumps % math.tau)) > 1 or (
        180 < np.ptp(values) <= 360 and jumps.max() > 180 and np.abs(values).max() <= 360
    ):
        raise UnderstudyError(
            f"system.angles: {name} does not look like radians. Give its full turn, as in "
            f"angles: {{{name!r}: 360}}"
        )
    return math.tau


def _angles(task: Task, system: SystemConfig, offline: Episodes) -> tuple[Angle, ...]:
    """Find the angles. Each wraps opposite the middle of its healthy range, or of its values."""
    shape, given = (task.observation_parts, task.observation_size), system.angles
    names, found = column_names(*shape, "observation"), {}
    middles = {
        column: (bound.low + bound.high) / 2
        for bound in system.healthy or []
        if bound.low is not None and bound.high is not None
        for column in find_columns([bound.column], *shape, "system.healthy")
    }
    bounded = find_columns([x.column for x in system.healthy or []], *shape, "system.healthy")
    turns = given if isinstance(given, dict) else dict.fromkeys(listed(given), 0.0)
    for entry, stated in turns.items():
        entry = int(entry) if str(entry).isdigit() else entry
        for column in find_columns([entry], *shape, "system.angles"):
            values = offline.observations[:, column]
            turn = stated or _turn(names[column], values)
            phases = np.exp(1j * math.tau / turn * values[:: len(values) // _PROBE_ROWS + 1])
            usual = 0.0 if column in bounded else float(np.angle(phases.mean())) * turn / math.tau
            found[column] = Angle(column, turn, middles.get(column, usual))
    return tuple(found.values())


def _max_change(task: Task, system: SystemConfig) -> tuple[float, ...]:
    if system.action_rate is None:
        return ()
    if task.is_discrete:
        raise UnderstudyError("system.action_rate: discrete actions have no rate of change")
    if task.period is None:
        raise UnderstudyError(
            "system.action_rate is per second, but the data has no time column. "
            "Give the seconds between its rows in data.period"
        )
    rates = action_bound(system.action_rate, task.action_low, None, "action_rate")
    # The margin keeps a command within the limit after it is rounded to float32.
    margin = np.abs([task.action_low, task.action_high]).max(0) * 2.0**-22
    return tuple(np.maximum(0, rates * task.period - margin).tolist())


def _two_valued(*tables: Array) -> tuple[Switch, ...]:
    tables = tuple(x for x in tables if x.size)
    lows, highs = np.min([x.min(0) for x in tables], 0), np.max([x.max(0) for x in tables], 0)
    is_switch = np.all([((x == lows) | (x == highs)).all(0) for x in tables], 0) & (lows < highs)
    return tuple(Switch(int(x), float(lows[x]), float(highs[x])) for x in np.flatnonzero(is_switch))


def _window_without_past(
    task: Task, system: SystemConfig, offline: Episodes, expert: Episodes
) -> Window:
    shape = task.observation_parts, task.observation_size
    inputs = find_columns(listed(system.inputs), *shape, "system.inputs")
    if len(inputs) == task.observation_size:
        raise UnderstudyError("system.inputs names every observation: nothing is left to predict")
    switches = () if task.is_discrete else _two_valued(offline.actions, expert.actions)
    # A policy could otherwise creep up on a flag that a switch sets, which no real one allows.
    flags = _two_valued(offline.observations, expert.observations) if switches else ()
    return Window(
        task.observation_size,
        task.action_size,
        inputs=tuple(sorted(inputs)),
        angles=_angles(task, system, offline),
        max_change=_max_change(task, system),
        switches=switches,
        flags=tuple(x for x in flags if x.column not in inputs),
    )


def _most_steps(episodes: Episodes, share: float, most: int = 64) -> int:
    """Return the longest history that this share of the rows, and at least two rows, can supply."""
    lengths = episodes.lengths
    enough = max(2, share * len(episodes))
    return sum(np.maximum(0, lengths - n).sum() >= enough for n in range(1, most + 1))


def _probe(
    window: Window, offline: Episodes, split: tuple[Array, Array], generator: torch.Generator
) -> Findings | None:
    steps = min(longest_history(window, len(split[0])), _most_steps(offline, 0.5))
    rows = [spread_rows(with_past(offline, x, steps), _PROBE_ROWS) for x in split]
    if len(rows[1]) < _ENOUGH_HELD_OUT:
        # One short stretch says little, so stretches from all over the logs judge instead.
        is_judge = np.arange(len(rows[0])) // _STRETCH % _FOLDS == _FOLDS - 1
        rows = [rows[0][~is_judge], np.append(rows[0][is_judge], rows[1])]
    if not steps or min(map(len, rows)) < _FEWEST_HELD_OUT:
        return None
    longest = replace(window, steps=steps)
    train, holdout = (gather(Transitions, offline, x, longest) for x in rows)
    return identify(longest, train, holdout, generator)


def _too_short(expert: Episodes, steps: int, why: str) -> str:
    longest = int(expert.lengths.max())
    holds = "isolated pairs" if longest == 1 else f"runs of at most {longest} steps"
    return (
        f"{why}, so a pair needs the steps before it, but this holds {holds}. "
        f"Record snippets of {2 * steps + 2} or more consecutive steps"
    )


def _holding_actions(
    window: Window, offline: Episodes, rows: Array
) -> tuple[tuple[float, ...], ...]:
    """Fit a linear map from an observation to the action that holds the system there.

    It is fitted to the means of stretches, with their speed and acceleration as further inputs.
    """
    length = max(1, min(_STRETCH, _most_steps(offline, 0.5)))
    ends = spread_rows(with_past(offline, rows, length), _PROBE_ROWS // 4)
    if not len(ends):
        return ()
    span = (ends[:, None] - np.arange(length + 1)).clip(0)
    observations = torch.from_numpy(offline.observations[span])
    changes = window.change(observations[:, 1:], observations[:, :-1])[..., window.predicted]
    present = window.present(observations).mean(1)
    present[:, window.input_columns] = 0
    inputs = torch.cat([present, changes.mean(1), changes[:, 0] - changes[:, -1]], 1)
    actions = torch.from_numpy(offline.actions[span[:, 1:]]).mean(1)
    weights, bias, _ = ridge(inputs, actions, 1e-3)
    return tuple(map(tuple, [*weights[: window.present_size].tolist(), bias.tolist()]))


def _settle_history(
    task: Task,
    system: SystemConfig,
    window: Window,
    offline: Episodes,
    split: tuple[Array, Array],
    expert: Episodes,
    generator: torch.Generator,
) -> tuple[Window, dict[str, Any]]:
    """Return the window with its history, and facts for the summary. Presets need no probing."""
    # An average has one fresh value in each time constant, and a few would be learned by heart.
    slowest = min(_most_steps(offline, 0.5, 100), len(split[0]) / _FRESH_VALUES)
    averages = tuple(x for x in _TIME_CONSTANTS if x <= slowest)
    holding = _holding_actions(window, offline, split[0])
    remembering = replace(window, earlier_action=holding, averages=averages)
    found = None if is_preset(task) else _probe(remembering, offline, split, generator)
    least = max(system.history or 0, bool(window.max_change))
    wanted = max(least, found.history if found else 0)
    steps = (
        least if system.history is not None else max(least, min(wanted, _most_steps(expert, 0.2)))
    )
    if steps > _most_steps(expert, 0):
        key = "system.history" if system.history else "system.action_rate"
        raise UnderstudyError(f"expert data: {_too_short(expert, steps, f'{key} is set')}")
    if system.history is None and steps < wanted:
        why = f"the logs call for a history of {wanted} steps, and {steps} are used"
        expert.warnings.append(_too_short(expert, wanted, why))
    facts = {"steps": steps, "needed": found.history if found else 0}
    if found:
        facts |= {key: x for key, x in asdict(found).items() if key != "history"}
    return replace(remembering, steps=steps) if steps else window, facts


def _fit_familiarity(
    window: Window,
    offline: Episodes,
    split: tuple[Array, Array],
    expert: Episodes,
    generator: torch.Generator,
) -> Familiarity:
    sources = (offline, split[0]), (offline, split[1]), (expert, np.arange(len(expert)))
    logs, unseen, shown = (
        window.present(torch.from_numpy(x.observations[spread_rows(rows, _PROBE_ROWS)]))
        for x, rows in sources
    )
    return Familiarity.fit(logs, unseen, shown, generator)


def settle_window(
    task: Task,
    system: SystemConfig,
    offline: Episodes,
    split: tuple[Array, Array],
    expert: Episodes,
    generator: torch.Generator,
) -> tuple[Task, dict[str, Any]]:
    """Return the task with its window, and facts about its history. Angles are wrapped in place."""
    window = _window_without_past(task, system, offline, expert)
    for episodes in (offline, expert):
        episodes.warnings.extend([] if is_preset(task) else column_hints(episodes, window))
        wrap_angles(episodes, window)
    window, facts = _settle_history(task, system, window, offline, split, expert, generator)
    familiarity = _fit_familiarity(window, offline, split, expert, generator)
    return replace(task, window=None if window.is_plain else window, familiarity=familiarity), facts
