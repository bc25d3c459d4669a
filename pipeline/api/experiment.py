"""An experiment as the user runs it: a table of offsets, and what to do with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..analysis.experiment import NOISY_SHARE, Design, design
from ..analysis.plant import Plant
from ..core.errors import UnderstudyError
from ..core.files import atomic_path
from ..core.names import find_columns
from ..core.scorecard import amount, paragraph

USUAL_SIZE = 0.1  # of a command's range
_MOST_ROWS, _LITTLE_GAIN, _NAMED_COLUMNS = 10_000_000, 0.9, 4


@dataclass(frozen=True)
class Experiment:
    """It holds the offsets to add to the commands. Printing it shows the instructions."""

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
    task, columns = plant.task, plant.columns
    varied = [*enumerate(range(task.observation_size, len(columns.names)))]

    def pair(values: Tensor, column: int) -> str:
        return f"{' and '.join(map(amount, values.tolist()))} {columns.unit(column)}".strip()

    limits = ", ".join(
        f"`{columns.short(x)}` between {pair(torch.stack(task.action_bounds())[:, place], x)}"
        for place, x in varied
        if found.offsets[:, place].any()
    )
    lines = [
        "Leave your controller on, with its usual set-points, and add the table's offsets to its "
        f"commands. Keep {limits}.",
        f"Record for {_duration(len(found.offsets), task.period)}, in one run or in several.",
    ]
    for number, (wave, steps) in enumerate(found.parts):
        moves = ", and ".join(
            f"that of `{columns.short(x)}` switches between {pair(wave.levels[:, place], x)}"
            for place, x in varied
            if wave.levels[:, place].any()
        )
        lines.append(
            f"For the {'next' if number else 'first'} {_duration(steps, task.period)}, "
            f"{moves.replace('that', 'the offset', 1)}, about every "
            f"{_duration(wave.hold, task.period)}."
        )
    named = [*dict.fromkeys([*plant.problem.aims.tracked, *task.state_layout.predicted])]
    spans = ", ".join(
        f"`{columns.short(x)}` between {pair(found.spans[:, x], x)}" for x in named[:_NAMED_COLUMNS]
    )
    lines += [
        f"In {NOISY_SHARE:.0%} of the steps, an offset of the same size has a random sign instead.",
        f"In the model this mostly keeps {spans}. The real system may go further, so supervise it.",
        f"The experiment is predicted to leave {found.doubt_after:.0%} of the model's doubt, and "
        f"as many rows without offsets {found.doubt_otherwise:.0%}.",
        "Log each command with its offset in it, add the files to your logs, and train again.",
    ]
    if found.doubt_after > _LITTLE_GAIN * found.doubt_otherwise:
        lines.insert(0, "Offsets of this size gain little over more of your usual logs.")
    return lines


def experiment_for(
    plant: Plant, size: float | Mapping[str, float] | None, rows: int | None
) -> Experiment:
    if rows is not None and not 0 < rows <= _MOST_ROWS:
        raise UnderstudyError(f"rows: must be from 1 to {_MOST_ROWS:,}; got {rows}")
    task, found = plant.task, design(plant, _sizes(plant, size), rows)
    times = np.arange(len(found.offsets)) * (task.period or 1)
    offsets = pd.DataFrame(
        found.offsets.numpy().astype(str).astype(float),  # This drops float32's stray digits.
        pd.Index(times, name="time [s]" if task.period else "step"),
        plant.columns.names[task.observation_size :],
    )
    return Experiment(offsets, _instructions(plant, found))
