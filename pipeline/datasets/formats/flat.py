"""Layouts that keep all episodes in the same few arrays or columns."""

from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError
from ..columns import Column, as_flags, assemble
from ..config import ColumnsConfig
from ..episodes import Episodes
from ..tables.names import Selection
from ..tables.row_order import RowOrder, counts_steps, runs_one_way
from ..timing.clock import Clock, read_clock
from .arrays import NamedArrays

_FLAGS = ("terminals", "timeouts", "dones", "starts")
_USUAL_NAMES = ColumnsConfig()


def read_rows(
    arrays: NamedArrays,
    selection: Selection,
    layout: str,
    env_id: str | None = None,
    clock: Clock | None = None,
) -> Episodes:
    """Read one row per step. Flags, episode ids and step counts may each end an episode."""
    arrays.check_limits(selection)
    rows = arrays.describe(next(iter(selection.parts["observations"].values())))[0][0]
    named = {role: arrays.named_parts(selection, role) for role in ("observations", "actions")}
    ids = [arrays.required(name) for name in selection.parts.get("episode", {}).values()]
    step, found = arrays.gather(selection, "step"), clock or arrays.clock(selection)
    if step and not selection.is_step_named:
        has_fractions = not found and step.name == "t" and (step.values % 1).any()
        if has_fractions and runs_one_way(step.values) | counts_steps(step, ids, has_clock=False):
            found = read_clock(step, selection)
        if not counts_steps(step, ids, has_clock=bool(found)):
            if not found or found.name != step.name:
                selection.warnings.append(f"'{step.name}' counts no steps, and is not used")
            step = None
    times = found.seconds if found else None
    if times is not None and len(times) != rows:
        raise UnderstudyError(f"its time column has {len(times)} rows, but there are {rows} steps")
    stamps = None if times is None else Column("time", times)
    order = RowOrder.of(ids, step, rows, stamps)
    stamps = order.apply(stamps)

    def field(role: str) -> Column | None:
        return order.apply(arrays.gather(selection, role))

    terminals, timeouts, dones, starts = (as_flags(field(role), rows) for role in _FLAGS)
    if layout == "d3rlpy":
        # Its `terminals` can be set on the row before an episode's last one too.
        terminals &= dones
    ends = order.with_boundaries(
        terminals | timeouts | dones, "timeouts" in selection.parts or "dones" in selection.parts
    )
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
        env_id,
        order.gaps,
    )
    marks = {mark: order.apply(arrays.required(x)) for mark, x in selection.marks.items()}
    return replace(
        episodes,
        marks={mark: x.values for mark, x in marks.items() if x and len(x.values) == rows},
        origin=found.origin if found else None,
        times=stamps.values if stamps else None,
        observation_parts=named["observations"],
        action_parts=named["actions"],
        warnings=[*selection.warnings, *order.warnings, *episodes.warnings],
    )


def read_d4rl(
    arrays: NamedArrays,
    layout: str = "d4rl",
    env_id: str | None = None,
    columns: ColumnsConfig = _USUAL_NAMES,
) -> Episodes:
    """Read arrays that have D4RL's keys, or another usual spelling of them."""
    if "episode_terminals" in arrays.names:
        layout, arrays = "d3rlpy", arrays.without(("discrete_action", "version"))
    selection = arrays.choose(columns)
    shape = arrays.describe(next(iter(selection.parts["observations"].values())))[0]
    for role in ("episode", "step", "time"):
        # Among arrays, these names may as well hold a run's metadata.
        names = selection.parts.get(role, {}).values()
        if role not in columns.given() and any(
            arrays.describe(x)[0][:1] != shape[:1] for x in names
        ):
            return read_d4rl(arrays.hiding(list(names)), layout, env_id, columns)
    return read_rows(arrays, selection, layout, env_id)
