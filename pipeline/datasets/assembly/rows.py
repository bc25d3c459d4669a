"""Layouts that keep all episodes in the same few arrays or columns, with a row for each step."""

from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError
from ..config import ColumnsConfig
from ..episodes import Episodes
from ..timing.clock import Clock, optional_clock, read_clock
from .arrays import Arrays, check_limits, choose, column, gather, named_parts
from .columns import Column, as_flags, assemble
from .names import FLAGS, Selection
from .row_order import RowOrder, counts_steps, runs_one_way


def _step_and_clock(
    arrays: Arrays, selection: Selection, ids: list[Column], clock: Clock | None
) -> tuple[Column | None, Clock | None]:
    """Find the count of steps and the clock. A column `t` may be either, or neither."""
    if names := selection.names("time"):
        clock = optional_clock(column(arrays, names[0]), selection)
    step = gather(arrays, selection, "step")
    if not step or selection.is_step_named:
        return step, clock
    has_fractions = not clock and step.name == "t" and (step.values % 1).any()
    if has_fractions and runs_one_way(step.values) | counts_steps(step, ids, has_clock=False):
        clock = read_clock(step, selection)
    if counts_steps(step, ids, has_clock=bool(clock)):
        return step, clock
    if not clock or clock.name != step.name:
        selection.warnings.append(f"'{step.name}' counts no steps, and is not used")
    return None, clock


def read_rows(
    arrays: Arrays, selection: Selection, layout: str, clock: Clock | None = None
) -> Episodes:
    """Read the selected arrays. Flags, episode ids and step counts may each end an episode."""
    rows = (*arrays[selection.names("observations")[0]].shape, 1)[0]  # A scalar is refused below.
    for role in selection.parts:
        check_limits(arrays, selection, role, rows)
    ids = [column(arrays, name) for name in selection.names("episode")]
    step, clock = _step_and_clock(arrays, selection, ids, clock)
    if clock and (count := len(clock.seconds)) != rows:
        raise UnderstudyError(f"its time column has {count} rows, but there are {rows} steps")
    stamps = Column("time", clock.seconds) if clock else None
    order = RowOrder.of(ids, step, rows, stamps)
    stamps = order.apply(stamps)

    def field(role: str) -> Column | None:
        return order.apply(gather(arrays, selection, role))

    terminals, timeouts, dones, starts = (as_flags(field(role), rows) for role in FLAGS)
    if layout == "d3rlpy":
        # Its `terminals` can be set on the row before an episode's last one too.
        terminals &= dones
    flags_time_limits = bool(selection.names("timeouts", "dones"))
    ends = order.with_boundaries(terminals | timeouts | dones, flags_time_limits)
    if "starts" in selection.parts:
        ends |= np.append(starts[1:], True)
    if stamps and not ends.any():
        ends[-1] = True  # A rig's file is a run, and its clock will show any break.
    observations = field("observations")
    assert observations
    episodes = assemble(
        layout,
        observations,
        field("actions"),
        field("rewards"),
        field("next_observations"),
        Column("terminals", terminals),
        Column("timeouts", ends),
        order.gaps,
    )
    marks = {mark: order.apply(column(arrays, x)) for mark, x in selection.marks.items()}
    return replace(
        episodes,
        marks={mark: x.values for mark, x in marks.items() if x and len(x.values) == rows},
        origin=clock.origin if clock else None,
        times=stamps.values if stamps else None,
        observation_parts=named_parts(arrays, selection, "observations"),
        action_parts=named_parts(arrays, selection, "actions"),
        warnings=[*selection.warnings, *order.warnings, *episodes.warnings],
    )


def read_arrays(arrays: Arrays, layout: str, columns: ColumnsConfig) -> Episodes:
    """Select the fields among arrays that have D4RL's keys or others, and read them."""
    if "episode_terminals" in arrays:  # This is d3rlpy 1, in whichever container.
        own = {k: x for k, x in arrays.items() if k not in ("discrete_action", "version")}
        layout, arrays = "d3rlpy", own
    selection = choose(arrays, columns)
    rows = arrays[selection.names("observations")[0]].shape[:1]
    # Among arrays, these names may as well hold a run's metadata.
    guessed = selection.names(*(x for x in ("episode", "step", "time") if x not in columns.given()))
    if metadata := [x for x in guessed if arrays[x].shape[:1] != rows]:
        return read_arrays({**arrays, **dict.fromkeys(metadata)}, layout, columns)
    return read_rows(arrays, selection, layout)
