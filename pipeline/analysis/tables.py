"""A user's table as the model's observations and actions."""

import re
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.names import canonical
from ..core.observations import table_by_name
from ..core.task import Task
from ..datasets.assembly.names import find_clock, stated_time_unit
from ..datasets.timing.signals import SAME_PERIOD

_ACTION = re.compile(r"(?i)^(actions?|act|a)([\W_]+|(?=\d)|$)")


def encoded(task: Task, commands: Any) -> Tensor:
    """Turn discrete commands into one-hot rows. One that is none of the choices becomes NaN."""
    values = torch.tensor(np.array(commands, float))
    if not task.is_discrete or values.shape[-1] > 1:
        return values
    is_chosen = (values == values.new_tensor(task.discrete_actions)).double()
    return is_chosen / is_chosen.sum(-1, keepdim=True)


def _numbers(table: pd.DataFrame, parts: Any, widths: set[int], kind: str) -> Any:
    try:
        values = table_by_name(table, parts)
    except UnderstudyError as error:
        raise UnderstudyError(str(error).replace("the observation", "the table")) from None
    except (ValueError, TypeError) as error:
        raise UnderstudyError(f"the table's {kind} must be numbers: {error}") from None
    if values.shape[1] not in widths:
        raise UnderstudyError(
            f"the table has {values.shape[1]} columns of {kind}, and the model has {max(widths)}. "
            "Name them as the logs do"
        )
    return values


def observations_in(table: pd.DataFrame, task: Task) -> tuple[Tensor, list[Any] | None]:
    """Return the observations, and their labels in the table if each has a column of its own."""
    parts, size = task.observation_parts, task.observation_size
    values = _numbers(table, parts, {size}, "observations")
    places = table_by_name(pd.Series(range(table.shape[1]), table.columns), parts).astype(int)
    return torch.from_numpy(values), list(table.columns[places]) if len(places) == size else None


def actions_in(table: pd.DataFrame, task: Task) -> Tensor:
    parts = task.action_parts
    if parts:  # A file's `action_left` is the part `left`.
        table = table.rename(columns=lambda x: x if x in parts else _ACTION.sub("", str(x)) or x)
    else:
        numbers = {x: _ACTION.sub("", str(x)) or "0" for x in table if _ACTION.match(str(x))}
        labels = sorted((x for x in numbers if numbers[x].isdigit()), key=lambda x: int(numbers[x]))
        table = table[labels].set_axis(range(len(labels)), axis=1)
    widths = {task.action_size, 1} if task.is_discrete else {task.action_size}
    return encoded(task, _numbers(table, parts, widths, "commands"))


def check_period(table: pd.DataFrame, period: float | None) -> None:
    """Refuse rows at another rate, which would give a plausible result that is wrong."""
    for name, values in [(table.index.name, table.index.to_series()), *table.items()]:
        unit = stated_time_unit(str(name)) or float(canonical(str(name)) == "time")
        if values.dtype.kind in "mM":
            spacing = values.diff().dt.total_seconds().median()
        elif unit and find_clock([str(name)]) and values.dtype.kind in "fi":
            spacing = unit * values.diff().median()
        else:
            continue
        if period and (spacing > SAME_PERIOD * period or 0 < SAME_PERIOD * spacing < period):
            raise UnderstudyError(
                f"by {name or 'its index'}, the table's rows are {spacing:.3g} s apart, and the "
                f"model's steps take {period:g} s. Resample it"
            )
