"""A guard's limits and predictor, from recorded steps."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..core.task import Task
from ..core.types import Transitions, thinned
from ..maths.linear import ridge
from .guard import LARGEST, MISFIT_RATE, Guard, Limits, widened

_FITTED_ROWS, _MOST_WEIGHTS, _ROWS_PER_INPUT, _PENALTY = 20_000, 50_000, 10, 3e-3
_SELDOM = 0.05  # A column that changes in fewer of the steps is a setting or a flag.
# A better policy moves otherwise than the logged one, so limits lie well beyond what was seen.
# Rare extremes, such as a real sensor's glitches, get less of a margin, or it would hide faults.
_MARGIN, _RARE_MARGIN, _USUAL_ERRORS = 3.0, 1.5, 3.0
_TOLERATED_LOAD = 1 / 3  # of each command's logged range: worn actuators are no sensor faults
_SETTLING_SHARE = 0.2  # This much of that load's misfit may build up while a reading is still.
_ABRUPT_QUANTA, _STIR_QUANTA, _STIR_ERRORS = 12, 4, 6
_FEWEST_REPEATS, _AVERAGED_STEPS = 3, 48
_RARE = 0.1


def usual_safe_action(task: Task, actions: Tensor) -> Tensor:
    """Choose zero where the logs push both ways, and otherwise their median. A switch is off.

    A bound could be full heat as well as none, but the median held the plant in its usual range.
    """
    if choices := task.discrete_actions:
        place = choices.index(0) if 0 in choices else int(actions.sum(0).argmax())
        return torch.eye(task.action_size)[place]
    low, median, high = actions.quantile(torch.tensor([_RARE, 0.5, 1 - _RARE]), 0)
    safe = median.masked_fill((low < 0) & (high > 0), 0)
    safe = torch.tensor([float(f"{x:.4g}") for x in safe.tolist()]).clamp(*task.action_bounds())
    for switch in task.state_layout.switches:
        safe[switch.column] = 0 if switch.on == 0 else switch.off
    return safe


def _changes(task: Task, steps: Transitions) -> Tensor:
    window = task.state_layout
    return window.change(*map(window.observations, (steps.observations, steps.next_observations)))


def _predictor(task: Task, steps: Transitions, is_watched: Tensor) -> tuple[Tensor, Tensor]:
    """Fit the guard's predictor. Return its weights with the bias last, and its inputs' centre."""
    inputs = torch.cat([steps.observations, steps.actions], 1)
    centre, varies = inputs.mean(0), inputs.amax(0) > inputs.amin(0)
    slopes, bias, _ = ridge((inputs - centre)[:, varies], _changes(task, steps), _PENALTY)
    weights = torch.zeros(len(centre) + 1, task.observation_size)
    weights[:-1][varies], weights[-1] = slopes.float(), bias.float()
    return weights * is_watched, centre


def _averaged(misses: Tensor) -> Tensor:
    """Compute the guard's moving average of (N, O) errors, through all episodes in turn."""
    kernel = MISFIT_RATE * (1 - MISFIT_RATE) ** torch.arange(_AVERAGED_STEPS).flip(0)
    padded = functional.pad(misses.T[:, None], (_AVERAGED_STEPS - 1, 0))
    return functional.conv1d(padded, kernel[None, None])[:, 0].T


def _load_effects(task: Task, weights: Tensor, actions: Tensor) -> Tensor:
    """Find how far each column's change is off, if every command is off by its logged range."""
    window = task.state_layout
    rows = weights[[*window.action_columns, *range(window.state_size, len(weights) - 1)]]
    effects = rows.view(-1, task.action_size, task.observation_size).sum(0)
    return (actions.amax(0) - actions.amin(0)) @ effects.abs()


def _watching(
    task: Task, recordings: Sequence[Transitions], limits: Limits, ignored: list[int]
) -> Limits:
    """Add the predictor, and the limits for readings that jump, stick or contradict it."""
    steps = Transitions.concatenate(recordings)
    changes = _changes(task, steps)
    sizes, has_moved = changes.abs(), changes != 0
    is_watched = has_moved.float().mean(0) >= _SELDOM
    is_watched[ignored] = False
    sample = Transitions.concatenate([thinned(x, _FITTED_ROWS) for x in recordings])
    weights, centre = _predictor(task, sample, is_watched)
    limits = limits.model_copy(update={"predictor": weights.tolist(), "centre": centre.tolist()})
    guard = Guard(limits, task.state_layout)
    misses = changes - guard.predicted_change(steps.observations, steps.actions)
    misfits = _averaged(misses)
    # A few of an expert's steps show little of the average, but their errors' size still counts.
    parts = misses.split(list(map(len, recordings)))
    usual = torch.stack([x.square().mean(0).sqrt() for x in parts]).amax(0)
    ordinary = misses.clamp(-_USUAL_ERRORS * usual, _USUAL_ERRORS * usual)
    misfit = (_MARGIN * _averaged(ordinary).abs().amax(0)).maximum(usual)
    rarest = _RARE_MARGIN * misfits.abs().amax(0)

    values = task.state_layout.observations(steps.observations)
    rounding = 1e-5 * (values.amax(0) - values.amin(0)) + 1e-6 * values.abs().amax(0)
    quantum = sizes.where(has_moved, LARGEST).amin(0).maximum(rounding)
    abrupt = _ABRUPT_QUANTA * quantum
    load = _TOLERATED_LOAD * _load_effects(task, weights, steps.actions)
    rows = torch.arange(len(steps))[:, None]
    last_move = (rows * has_moved).cummax(0).values
    repeats = rows - last_move
    longest = (repeats * (sizes.gather(0, last_move) > abrupt)).amax(0)
    most_repeats = 2.0 * longest + _FEWEST_REPEATS
    unanswered = (misfits - misfits.gather(0, last_move)).abs() * (repeats > _FEWEST_REPEATS)
    largest = misses.abs().maximum(sizes).amax(0)
    jump = (_RARE_MARGIN * largest).maximum(_MARGIN * _USUAL_ERRORS * usual)
    found = {
        "jump": jump,
        "misfit": rarest.maximum(misfit + load),
        "repeats": most_repeats,
        "abrupt": abrupt,
        "unanswered": (_MARGIN * unanswered.amax(0)).maximum(misfit + _SETTLING_SHARE * load),
        "stir": (_STIR_ERRORS * usual).maximum(_STIR_QUANTA * quantum).minimum(jump / 2),
    }
    update = {key: x.where(is_watched, LARGEST).tolist() for key, x in found.items()}
    return limits.model_copy(update=update)


def fit_guard(
    task: Task,
    recordings: Sequence[Transitions],  # The logs come first, in the order in which they happened.
    safe_action: Sequence[float] | None = None,
    set_points: Sequence[tuple[int, int]] = (),  # Each is a tracked column and its set-point's.
    unchecked: Sequence[int] = (),  # These columns need only be finite.
) -> Limits:
    recordings, window = [x for x in recordings if len(x)], task.state_layout
    logs = thinned(recordings[0], _FITTED_ROWS)
    safe = usual_safe_action(task, logs.actions).tolist() if safe_action is None else safe_action
    ranges = task.centring.centred(torch.tensor(task.training_range, dtype=torch.float64)).float()
    spans = ranges[1] - ranges[0]
    for column, target in set_points:  # The logs may have had only one set-point.
        spans[target] = spans[[column, target]].max()
    spans[list(unchecked)] = 0
    low, high = widened(ranges, spans).tolist()
    limits = Limits(safe_action=list(map(float, safe)), low=low, high=high)
    inputs = window.state_size + task.action_size
    if len(logs) < _ROWS_PER_INPUT * inputs or inputs * task.observation_size > _MOST_WEIGHTS:
        return limits
    ignored = [*window.inputs, *(x for _, x in set_points), *(x.column for x in window.flags)]
    return _watching(task, recordings, limits, [*ignored, *unchecked])
