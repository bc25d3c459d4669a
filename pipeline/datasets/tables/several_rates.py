"""Tables in which a slower signal's cells are blank between its samples."""

from itertools import pairwise

import numpy as np

from ...core.errors import UnderstudyError
from ..arrays import NamedArrays
from ..columns import Column, as_matrix
from ..episodes import Array, Episodes
from ..timing.clock import seconds
from ..timing.signals import Signal, from_signals
from .names import Selection, listing
from .row_order import RowOrder

_BLANK_SHARE = 0.25  # With fewer in every column, a blank is a fault.
_ROLES = ("observations", "actions", "time", "episode")


def read_several_rates(
    arrays: NamedArrays, selection: Selection, layout: str, period: float | None
) -> dict[str, Episodes]:
    """By run. Empty if the table is not of this kind."""
    states, commands, (clock,), ids = (selection.parts.get(role, {}).values() for role in _ROLES)
    values = {name: arrays.read(name) for name in (*states, *commands)}
    if any(x.ndim > 1 or x.dtype.kind not in "biuf" for x in values.values()) or not any(
        _BLANK_SHARE <= np.isnan(x).mean() < 1 for x in values.values()
    ):
        return {}
    times = seconds(arrays.required(clock), selection.time_unit, selection.warnings)
    order = RowOrder.of([arrays.required(x) for x in ids], None, len(times), Column(clock, times))
    rows = np.arange(len(times)) if order.rows is None else order.rows
    ends = np.diff(times[rows], append=-np.inf) < 0
    ends |= False if order.boundaries is None else order.boundaries
    if unused := [role for role in selection.parts if role not in _ROLES]:
        selection.warnings.append(f"its {listing(unused)} are not used, since it has several rates")

    def signals(role: str, run: Array) -> list[Signal]:
        found = []
        for key, name in selection.parts.get(role, {}).items():
            filled = run[~np.isnan(values[name][run])]
            if not len(filled):
                raise UnderstudyError(f"'{name}' is blank throughout a run")
            dtype = np.float32 if role == "actions" else None
            samples = as_matrix(Column(name, values[name][filled]), dtype=dtype)
            found.append(Signal(key or name, times[filled], samples))
        return found

    runs = {
        f"run {number}": from_signals(
            layout, signals("observations", rows[a:b]), signals("actions", rows[a:b]), period
        )
        for number, (a, b) in enumerate(pairwise([0, *np.flatnonzero(ends) + 1]), 1)
    }
    runs["run 1"].warnings.extend([*selection.warnings, *order.warnings])
    return runs
