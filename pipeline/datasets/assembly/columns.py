"""From one array per field to checked `Episodes`. Every reader ends here."""

import math
from typing import NamedTuple

import numpy as np

from ...core.errors import UnderstudyError
from ..episodes import Array, Episodes, blocks
from ..precision import precision

MAX_STEPS = 100_000_000
MAX_WIDTH = 10_000
MAX_PIXELS = 1_000_000  # This limits a picture's height x width x channels.
MAX_NESTING = 16
MAX_VALUES = 4_000_000_000  # One field may take 16 GB as float32.
# With a larger share of unexplained jumps, a file is shuffled or thinned, not a list of episodes.
_MAX_JUMP_SHARE = 0.25


class Column(NamedTuple):
    """An array, and its name in the user's file for messages."""

    name: str
    values: Array


def picture_shape(shape: tuple[int, ...], dtype: np.dtype | None) -> tuple[int, ...]:
    """Return (height, width, channels) if the rows are pictures, and otherwise ()."""
    return (*shape[1:], 1)[:3] if dtype == np.uint8 and len(shape) in (3, 4) else ()


def check_nesting(name: str, depth: int) -> None:
    if depth > MAX_NESTING:
        raise UnderstudyError(f"'{name}' is nested deeper than the limit of {MAX_NESTING}")


def check_declared(name: str, shape: tuple[int, ...], dtype: np.dtype | None = None) -> None:
    """Refuse a field by what its header says, before any memory is spent on it."""
    if dtype is not None and dtype.kind not in "biuf":
        raise UnderstudyError(f"'{name}' must hold numbers, but its type is {dtype}")
    if not shape or not math.prod(shape):
        raise UnderstudyError(f"'{name}' has no rows of values (its shape is {shape})")
    widest = MAX_PIXELS if picture_shape(shape, dtype) else MAX_WIDTH
    if shape[0] > MAX_STEPS or math.prod(shape[1:]) > widest or math.prod(shape) > MAX_VALUES:
        raise UnderstudyError(
            f"'{name}' has the shape {shape}; the limits are {MAX_STEPS:,} rows, "
            f"{widest:,} columns and {MAX_VALUES:,} values"
        )


def _check_rows(column: Column, rows: int | None) -> None:
    name, values = column
    check_declared(name, values.shape, values.dtype)
    if rows is not None and len(values) != rows:
        raise UnderstudyError(f"'{name}' has {len(values)} rows, but there are {rows} steps")


def as_matrix(column: Column, rows: int | None = None, dtype: type | None = np.float32) -> Array:
    """Return a finite (N, D) array. Without `dtype`, it is as precise as its values need."""
    _check_rows(column, rows)
    name, values = column
    if values.ndim > 2:
        raise UnderstudyError(f"'{name}' has the shape {values.shape}; expected one row per step")
    values = values.reshape(len(values), -1)
    with np.errstate(over="ignore"):
        # Arrays from Arrow or a pickle may be read-only, and later steps clip and reorder in place.
        matrix: Array = values.astype(dtype or precision(values), copy=not values.flags.writeable)
    for block in blocks(len(matrix)):
        if not (finite := np.isfinite(matrix[block])).all():
            row, index = np.argwhere(~finite)[0] + (block.start, 0)
            raise UnderstudyError(
                f"'{name}' row {row}, column {index} (counted from 0) is {values[row, index]}, "
                f"which is not a finite {matrix.dtype} number"
            )
    return matrix


def as_states(column: Column, rows: int | None = None) -> Array:
    """Check the states as `as_matrix` does, but leave pictures as they are."""
    if not picture_shape(column.values.shape, column.values.dtype):
        return as_matrix(column, rows, None)
    _check_rows(column, rows)
    return column.values


def as_vector(column: Column, rows: int) -> Array:
    matrix = as_matrix(column, rows, np.float64)
    if matrix.shape[1] != 1:
        raise UnderstudyError(
            f"'{column.name}' has the shape {matrix.shape}; expected one value per step"
        )
    return matrix[:, 0]


def as_flags(column: Column | None, rows: int) -> Array:
    if column is None:
        return np.zeros(rows, bool)
    if column.values.dtype == bool and column.values.shape == (rows,):
        return column.values.copy()
    values = as_vector(column, rows)
    if len(odd := np.flatnonzero((values != 0) & (values != 1))):
        raise UnderstudyError(f"'{column.name}' row {odd[0]} is {values[odd[0]]}; a flag is 0 or 1")
    return values.astype(bool)


def _leads_to_next_row(observations: Array, successors: Array) -> Array:
    leads = np.zeros(len(observations), bool)
    # For a map coordinate or a tiny column, the usual tolerance is wider than all of its range.
    most = np.maximum(0.01 * np.ptp(observations, axis=0), 1e-12)
    for block in blocks(len(observations) - 1):
        following = observations[1:][block]
        rounding = np.spacing(np.abs(following, dtype=np.float32))
        tolerance = np.minimum(1e-5 + 1e-4 * np.abs(following), most + 2 * rounding)
        leads[block] = (np.abs(successors[block] - following) <= tolerance).all(1)
    return leads


def assemble(
    layout: str,
    observations: Column,
    actions: Column | None,
    rewards: Column | None = None,
    next_observations: Column | None = None,
    terminals: Column | None = None,
    ends: Column | None = None,
    gaps: Array | None = None,
) -> Episodes:
    """Check the fields, and cut their rows into episodes.

    An episode stops at a row flagged in `terminals` (absorbing) or `ends` (any cause). After a row
    flagged in `gaps`, steps are missing.
    """
    shown = as_states(observations)
    states: Array = shown.reshape(len(shown), -1)
    states = states.astype(precision(shown, is_whole=True), copy=False)
    rows, warnings = len(states), []
    terminated = as_flags(terminals, rows)
    last = terminated | as_flags(ends, rows)
    if not last.any():
        warnings.append(
            "no step is flagged as the end of an episode (terminals, timeouts), "
            "so rows are taken as consecutive unless next observations show otherwise"
        )
    elif not last[-1]:
        warnings.append("the last episode has no end flag: its steps are used, its return is not")
    is_finished = bool(last[-1])
    gaps = np.zeros(rows, bool) if gaps is None else gaps & ~last
    last |= gaps

    successors, is_in_order = None, True
    if next_observations is None:
        last[-1] = True
        has_successor = ~last
    else:
        successors = as_states(next_observations, rows)
        if successors.shape != shown.shape:
            raise UnderstudyError(
                f"'{next_observations.name}' has the shape {successors.shape}, "
                f"but '{observations.name}' has {shown.shape}"
            )
        successors = successors.reshape(rows, -1).astype(states.dtype, copy=False)
        leads = _leads_to_next_row(states, successors)
        # Auto-resetting loggers store the next episode's first state as the last step's successor.
        has_successor = ~(last & leads)
        if resets := int((~has_successor).sum()):
            warnings.append(
                f"{resets} episodes end with the next episode's first state as their "
                "next observation; those steps are not used as transitions"
            )
        if jumps := int((~leads & ~last)[:-1].sum()):
            warnings.append(
                f"at {jumps} unflagged steps the next observation is not the following row; "
                "episodes are cut there"
            )
        if jumps > _MAX_JUMP_SHARE * rows:
            warnings.append("its rows are not in episode order, so its returns are not known")
            is_in_order = False
        last |= ~leads

    whole = ~(gaps[last] | np.roll(gaps[last], 1)) & is_in_order
    whole[-1] &= is_finished
    return Episodes(
        layout=layout,
        observations=states,
        actions=np.empty((rows, 0), np.float32) if actions is None else as_matrix(actions, rows),
        has_successor=has_successor,
        terminated=terminated,
        lengths=np.diff(np.flatnonzero(last), prepend=-1),
        whole=whole,
        rewards=None if rewards is None else as_vector(rewards, rows),
        stored_successors=successors,
        image_shape=picture_shape(shown.shape, shown.dtype),
        warnings=warnings,
    )
