"""Tell episodes that end in success from those that fail, by where the expert's end."""

import torch
from torch import Tensor

from ...core.task import Task
from ...datasets.endings import Endings
from ...datasets.episodes import Array
from ..config import Target
from .aims import Columns, rounded

# Both are in standard deviations of the logs.
_SAME_PLACE, _LEAST_TOLERANCE = 0.15, 0.3
_APPROACH = 2.0  # tolerances


def state_to_reach(task: Task, logged: Tensor, endings: Tensor) -> dict[str, Target]:
    """Find the columns in which the (N, O) endings agree on a constant, or on an input's value."""
    columns, window, found = Columns(task), task.state_layout, {}
    spreads = (logged.std(0) * columns.units).tolist()
    middles = (endings.median(0).values * columns.units + columns.origins).tolist()
    for column in (x for x in window.predicted if spreads[x]):
        spread, middle = spreads[column], middles[column]
        targets = [*window.inputs, float(f"{middle:.6g}")]
        misses = columns.errors([(column, x, spread) for x in targets])(endings).abs()
        # The first that fits is taken, since one set-point looks like a constant.
        fits = zip(targets, misses.quantile(0.8, 0).tolist(), strict=True)
        if not (fit := next((x for x in fits if x[1] < _SAME_PLACE), None)):
            continue
        target, tolerance = fit[0], max(3 * fit[1], _LEAST_TOLERANCE) * spread
        if isinstance(target, float) and abs(target) < tolerance:
            # An episode ends at the edge of its goal, so a little speed that is left is no aim.
            target, tolerance = 0.0, tolerance + abs(target)
        named = columns.short(target) if isinstance(target, int) else target
        found[columns.short(column)] = Target(target=named, tolerance=rounded(tolerance))
    return found


def is_reached(
    task: Task, reach: dict[str, Target], observations: Tensor, slack: float = 1.0
) -> Tensor:
    """Tell which (N, O) rows are within `slack` tolerances of `reach`. If it is empty, none is."""
    columns = Columns(task)
    targets = [
        (*columns.resolved(name, x, "reach"), x.tolerance or 1.0) for name, x in reach.items()
    ]
    errors: Tensor = columns.errors(targets).to(observations.device)(observations)
    return torch.all(errors.abs() <= slack, -1) & bool(reach)


def are_successes(task: Task, reach: dict[str, Target], endings: Endings) -> Array:
    """Tell which endings are successes. The step before must be near too, unlike in a crash."""
    ends, before = map(torch.from_numpy, (endings.falls, endings.approaches))
    return (is_reached(task, reach, ends) & is_reached(task, reach, before, _APPROACH)).numpy()
