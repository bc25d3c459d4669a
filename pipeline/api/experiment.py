"""An experiment as the user runs it: a table of offsets, and what to do with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..analysis.experiment import USUAL_SIZE, Design, design
from ..analysis.plant import Plant
from ..core.errors import UnderstudyError
from ..core.files import atomic_path
from ..core.names import find_columns
from ..core.scorecard import amount, paragraph
from ..nets.actor import Actor

_MOST_ROWS, _LITTLE_GAIN = 10_000_000, 0.9


@dataclass(frozen=True)
class Experiment:
    """Printing it shows the instructions."""

    offsets: pd.DataFrame  # By time, what to add to each command.
    instructions: list[str]

    def save(self, path: Path | str = "experiment.csv") -> None:
        with atomic_path(Path(path)) as partial:
            # With the prefix, a spreadsheet takes no name for a formula.
            self.offsets.add_prefix("offset of ").to_csv(partial, float_format="%.10g")

    def __repr__(self) -> str:
        return "\n".join(paragraph(x, "- ") for x in self.instructions)


def _sizes(plant: Plant, size: float | Mapping[str, float] | None) -> Tensor:
    task, (low, high) = plant.task, plant.task.action_bounds()
    sizes = USUAL_SIZE * (high - low)
    if isinstance(size, Mapping):
        names, sizes = dict.fromkeys(plant.columns.names[task.observation_size :], 1), 0 * sizes
        for name, value in size.items():
            try:
                sizes[find_columns([name], names, len(names), "size")] = value
            except UnderstudyError as error:
                raise UnderstudyError(str(error).replace("observations", "commands")) from None
    elif size is not None:
        sizes = torch.full_like(sizes, size)
    if not ((sizes >= 0) & (sizes <= high - low)).all() or not sizes.any():
        raise UnderstudyError(f"size: must be above 0 and within the command's range; got {size}")
    sizes[[x.column for x in task.state_layout.switches]] = 0
    if task.is_discrete or not sizes.any():
        raise UnderstudyError("an offset cannot be added to a choice or a switch")
    # A jump goes from one side to the other within a step.
    return sizes.minimum(torch.tensor(task.state_layout.max_change or [torch.inf]) / 2)


def _duration(steps: int, period: float | None) -> str:
    count = f"{steps:,} step{'s' * (steps != 1)}"
    if not period:
        return count
    units = (3600, "h"), (60, "min"), (1, "s")
    seconds, unit = next((x for x in units if steps * period >= 2 * x[0]), units[-1])
    return f"{amount(steps * period / seconds)} {unit} ({count})"


def _instructions(plant: Plant, found: Design) -> list[str]:
    task, columns, signal = plant.task, plant.columns, found.signal

    def value(number: float | Tensor, column: int) -> str:
        return f"{amount(float(number))} {columns.unit(column)}".strip()

    lines = []
    for place in signal.swings.nonzero()[:, 0].tolist():
        column, mean, swing = (
            task.observation_size + place,
            signal.means[place],
            signal.swings[place],
        )
        lines.append(
            f"Add {value(mean - swing, column)} or {value(mean + swing, column)} to "
            f"`{columns.short(column)}`, as the table says. Keep the sum between "
            f"{value(task.action_low[place], column)} and {value(task.action_high[place], column)}."
        )
    low, middle, high = (value(x, found.column) for x in found.span)
    named = dict.fromkeys([found.column, *plant.problem.aims.tracked])
    place = " and ".join(f"`{columns.short(x)}` is {value(found.doubted[x], x)}" for x in named)
    lines += [
        f"An offset is held for at least {_duration(signal.hold, task.period)}. Record for "
        f"{_duration(len(found.offsets), task.period)}, in one run or in several.",
        "Leave your controller on, with its usual set-points. In the model, "
        f"`{columns.short(found.column)}` then moves around {middle}, mostly from {low} to {high}. "
        "The real system may go further, so supervise it.",
        f"The model's doubt costs most where {place}. The experiment is predicted to leave "
        f"{found.doubt_after:.0%} of that doubt, and as many rows without offsets "
        f"{found.doubt_otherwise:.0%}.",
        "Log each command with its offset in it, add the files to your logs, and train again.",
    ]
    if found.doubt_after > _LITTLE_GAIN * found.doubt_otherwise:
        lines.insert(0, "Offsets of this size gain little over more of your usual logs.")
    return lines


def experiment_for(
    plant: Plant, policy: Actor | None, size: float | Mapping[str, float] | None, rows: int | None
) -> Experiment:
    if rows is not None and not 0 < rows <= _MOST_ROWS:
        raise UnderstudyError(f"rows: must be from 1 to {_MOST_ROWS:,}; got {rows}")
    task, found = plant.task, design(plant, policy, _sizes(plant, size), rows)
    times = np.arange(len(found.offsets)) * (task.period or 1)
    offsets = pd.DataFrame(
        found.offsets.numpy().astype(str).astype(float),  # Without float32's stray digits.
        pd.Index(times, name="time [s]" if task.period else "step"),
        plant.columns.names[task.observation_size :],
    )
    return Experiment(offsets, _instructions(plant, found))
