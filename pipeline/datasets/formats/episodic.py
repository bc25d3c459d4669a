"""Layouts that keep each episode in arrays of its own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ..columns import Column, as_matrix, as_rows, as_states, assemble
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from ..tables.names import VECTORS, Selection, listing
from .arrays import NamedArrays

# A source is called once for the headers and once for the values. It names each episode.
EpisodeSource = Callable[[], Iterable[tuple[str, NamedArrays]]]
_PER_STEP = (*VECTORS, "rewards")
_END_FLAGS = ("terminals", "timeouts", "dones")


def _survey(source: EpisodeSource, selection: Selection) -> list[int]:
    """Count each episode's steps from the headers, and check the total against the limits."""
    lengths, total = [], 0
    counted = next(r for r in ("actions", "rewards", "observations") if r in selection.parts)
    per_step = Selection({r: x for r, x in selection.parts.items() if r in _PER_STEP})
    for label, arrays in source():
        with blaming(label):
            if missing := [name for name in selection.names() if name not in arrays.names]:
                raise UnderstudyError(f"it lacks {listing(missing)}, which the first episode has")
            shape = arrays.describe(next(iter(selection.parts[counted].values())))[0]
            lengths.append(shape[0] if shape else 1)
            if lengths[-1]:
                arrays.check_limits(per_step)
        total += lengths[-1]
        for role, parts in per_step.parts.items() if lengths[-1] else ():
            arrays.check_joined(role, parts.values(), total)
    if not total:
        raise UnderstudyError("its episodes have no steps")
    return lengths


def _fields(arrays: NamedArrays, selection: Selection, steps: int) -> Iterator[tuple[str, Array]]:
    for role in _PER_STEP:
        if column := arrays.gather(selection, role):
            has_final = role == "observations" and len(column.values) == steps + 1
            if role.endswith("observations"):
                yield role, as_states(column, steps + has_final)
            else:
                yield role, as_matrix(column, steps, np.float32 if role in VECTORS else np.float64)


def _ends_terminated(arrays: NamedArrays, selection: Selection) -> bool:
    """Only the last flag counts: the file's own structure says where an episode ends."""
    names = selection.parts.get("terminals", {}).values()
    return any(arrays.read(name).reshape(-1)[-1:].any() for name in names)


def _ends_inside(arrays: NamedArrays, selection: Selection) -> bool:
    """Tell whether an end flag is set and then cleared, as if several episodes were one."""
    names = (x for role in _END_FLAGS for x in selection.parts.get(role, {}).values())
    return any((np.diff(arrays.read(x).reshape(-1).astype(bool) * 1) < 0).any() for x in names)


def read_episodes(
    source: EpisodeSource, layout: str, columns: ColumnsConfig, env_id: str | None = None
) -> Episodes:
    """An episode has as many observations as actions, or one more."""
    if not (first := next(iter(source()), None)):
        raise UnderstudyError("it has no episodes")
    with blaming(first[0]):
        selection = first[1].choose(columns)
    clock = selection.parts.pop("time", {})
    lengths, stamps = _survey(source, selection), []
    fields: dict[str, Array] = {}
    terminals, ends = np.zeros((2, sum(lengths)), bool)
    finals, without_final, several, stop = [], [], [], 0
    for (label, arrays), steps in zip(source(), lengths, strict=True):
        if not steps:
            selection.warnings.append(f"{label} has no steps")
            continue
        start, stop = stop, stop + steps
        with blaming(label):
            for role, values in _fields(arrays, selection, steps):
                if role not in fields:
                    fields[role] = np.zeros((len(ends), *values.shape[1:]), values.dtype)
                if values.shape[1:] != fields[role].shape[1:]:
                    own, usual = ("x".join(map(str, x.shape[1:])) for x in (values, fields[role]))
                    raise UnderstudyError(
                        f"its {role} have {own} columns, and the first episode's have {usual}"
                    )
                if values.dtype == np.float64:
                    fields[role] = fields[role].astype(values.dtype, copy=False)
                fields[role][start:stop] = values[:steps]
                if role == "observations":
                    finals.append((values[-1].copy(), len(values) > steps))
                    without_final += [] if len(values) > steps else [label]
            stamps += [arrays.read(x).reshape(-1) for x in clock.values() if x in arrays.names]
            ends[stop - 1], terminals[stop - 1] = True, _ends_terminated(arrays, selection)
            several += [label] if _ends_inside(arrays, selection) else []
    if several:
        selection.warnings.append(
            f"an end flag is set in the middle of {listing(several)}, and is ignored. "
            "If the system was reset there, save those episodes apart"
        )

    found = {role: Column(role, values) for role, values in fields.items()}
    episodes = assemble(
        layout,
        found["observations"],
        found.get("actions"),
        found.get("rewards"),
        found.get("next_observations"),
        terminals=Column("terminals", terminals),
        ends=Column("ends", ends),
        env_id=env_id,
    )
    if "next_observations" not in fields:
        episodes.has_successor[ends] = [has_final for _, has_final in finals]
        last_states = as_rows(np.stack([state for state, _ in finals]), episodes.observations.dtype)
        episodes = replace(episodes, final_observations=last_states)
        if without_final and (layout == "minari" or len(without_final) < len(finals)):
            episodes.warnings.append(
                f"the last step of {listing(without_final)} has no next observation, "
                "so it is no transition"
            )
    found_clock, filled = None, list(filter(None, lengths))
    # A column with another length is no clock, but perhaps the date of each recording.
    if len(stamps) == len(filled) and all(
        0 <= len(x) - n <= 1 for x, n in zip(stamps, filled, strict=True)
    ):
        joined = np.concatenate([x[:n] for x, n in zip(stamps, filled, strict=True)])
        timed = first[1].with_array(next(iter(clock.values())), joined)
        found_clock = timed.clock(replace(selection, parts={"time": clock}))
    return replace(
        episodes,
        times=found_clock.seconds if found_clock else None,
        origin=found_clock.origin if found_clock else None,
        observation_parts=first[1].named_parts(selection, "observations"),
        action_parts=first[1].named_parts(selection, "actions"),
        warnings=[*selection.warnings, *episodes.warnings],
    )
