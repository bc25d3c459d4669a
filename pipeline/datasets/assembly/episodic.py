"""Layouts that keep each episode in arrays of its own."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ..config import ColumnsConfig
from ..episodes import Array, Episodes
from ..errors import listing
from ..timing.clock import optional_clock
from .arrays import Arrays, check_limits, choose, gather, named_parts
from .columns import Column, as_matrix, as_states, assemble
from .names import VECTORS, Selection

_PER_STEP = (*VECTORS, "rewards")


def _lengths(episodes: Mapping[str, Arrays], selection: Selection) -> dict[str, int]:
    """Count the steps of each episode that has any, and check their total against the limits."""
    lengths, total = {}, 0
    counted = selection.names("actions", "rewards", "observations")[0]
    for label, arrays in episodes.items():
        with blaming(label):
            if missing := [name for name in selection.names() if name not in arrays]:
                raise UnderstudyError(f"it lacks {listing(missing)}, which the first episode has")
            if arrays[counted].shape[:1] == (0,):
                selection.warnings.append(f"{label} has no steps")
                continue
            lengths[label] = (*arrays[counted].shape, 1)[0]  # A scalar is refused below.
            total += lengths[label]
            for role in filter(selection.names, _PER_STEP):
                check_limits(arrays, selection, role, total)
    if not lengths:
        raise UnderstudyError("its episodes have no steps")
    return lengths


def _pieces(
    episodes: Mapping[str, Arrays], lengths: dict[str, int], selection: Selection, role: str
) -> list[Array]:
    """Read one field of every episode."""
    pieces: list[Array] = []
    for label, steps in lengths.items():
        with blaming(label):
            column = gather(episodes[label], selection, role)
            assert column
            has_final = role == "observations" and len(column.values) == steps + 1
            if role.endswith("observations"):
                pieces.append(as_states(column, steps + has_final))
            else:
                pieces.append(as_matrix(column, steps, np.float32 if role in VECTORS else float))
            if pieces[-1].shape[1:] != pieces[0].shape[1:]:
                own, usual = ("x".join(map(str, pieces[x].shape[1:])) for x in (-1, 0))
                raise UnderstudyError(
                    f"its {role} have {own} columns, and the first episode's have {usual}"
                )
    return pieces


def _joined(name: str, pieces: list[Array], lengths: dict[str, int]) -> Column:
    steps = [x[:n] for x, n in zip(pieces, lengths.values(), strict=True)]
    return Column(name, np.concatenate(steps))


def _optional(episodes: Mapping[str, Arrays], lengths: dict[str, int], name: str) -> Column | None:
    """Join a clock or a mode, if it has a value for each step. It may be a recording's date."""
    pieces = [np.ravel(episodes[label].get(name, [])) for label in lengths]
    is_per_step = all(0 <= len(x) - n <= 1 for x, n in zip(pieces, lengths.values(), strict=True))
    return _joined(name, pieces, lengths) if is_per_step else None


def _terminated(episodes: Mapping[str, Arrays], selection: Selection) -> list[bool]:
    """Read each episode's last flag only, since the file's structure says where episodes end."""
    terminated, reset_inside = [], []
    for label, arrays in episodes.items():
        names = selection.names("terminals", "timeouts", "dones")
        flags = {x: np.ravel(arrays[x]).astype(bool) for x in names}
        terminated.append(any(flags[x][-1:].any() for x in selection.names("terminals")))
        if any((x[:-1] & ~x[1:]).any() for x in flags.values()):
            reset_inside.append(label)
    if reset_inside:
        selection.warnings.append(
            f"an end flag is set in the middle of {listing(reset_inside)}, and is ignored. "
            "If the system was reset there, save those episodes apart"
        )
    return terminated


def read_episodes(
    episodes: Mapping[str, Arrays], layout: str, columns: ColumnsConfig, env_id: str | None = None
) -> Episodes:
    """Read episodes by their labels. Each has as many observations as actions, or one more."""
    if not episodes:
        raise UnderstudyError("it has no episodes")
    selection = choose(first := next(iter(episodes.values())), columns)
    time = selection.parts.pop("time", {})
    lengths = _lengths(episodes, selection)
    fields = {}
    for role in filter(selection.names, _PER_STEP):
        pieces = _pieces(episodes, lengths, selection, role)
        fields[role] = _joined(role, pieces, lengths)
        if role == "observations":
            finals = np.stack([x[-1].ravel() for x in pieces])
            has_final = np.array([len(x) for x in pieces]) > [*lengths.values()]

    last_rows = np.cumsum([*lengths.values()]) - 1
    terminals, ends = np.zeros((2, last_rows[-1] + 1), bool)
    terminals[last_rows] = _terminated({x: episodes[x] for x in lengths}, selection)
    ends[last_rows] = True
    found = assemble(
        layout,
        fields["observations"],
        fields.get("actions"),
        fields.get("rewards"),
        fields.get("next_observations"),
        Column("terminals", terminals),
        Column("ends", ends),
    )
    if "next_observations" not in fields:
        found.has_successor[last_rows] = has_final
        found = replace(found, final_observations=finals.astype(found.observations.dtype))
        if not has_final.all() and (has_final.any() or layout == "minari"):
            labels = listing(np.array([*lengths])[~has_final])
            found.warnings.append(
                f"the last step of {labels} has no next observation, so it is no transition"
            )
    stamps = _optional(episodes, lengths, *time.values()) if time else None
    clock = optional_clock(stamps, selection) if stamps else None
    marks = {mark: _optional(episodes, lengths, x) for mark, x in selection.marks.items()}
    return replace(
        found,
        env_id=env_id,
        marks={mark: x.values for mark, x in marks.items() if x},
        times=clock.seconds if clock else None,
        origin=clock.origin if clock else None,
        observation_parts=named_parts(first, selection, "observations"),
        action_parts=named_parts(first, selection, "actions"),
        warnings=[*selection.warnings, *found.warnings],
    )
