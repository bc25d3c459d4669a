"""Bring data sets to one column order, and join them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import UnderstudyError, blaming
from ..core.names import canonical, is_called, is_set_point, split_unit
from .columns import check_declared
from .episodes import Array, Episodes, Parts, blocks
from .spaces import observed
from .tables.names import listing
from .tables.units import conversion

_SELDOM = 0.2  # It is a share of the steps.
_UNIT_ENDING = re.compile(
    r"(.+)_([mck]?m|k?n|k?N|m?[AV]|k?W|[kM]?Pa|m?bar|rad|deg|rpm|deg[CF]|k?g)"
)


def _reorder(arrays: Sequence[Array | None], parts: Parts, wanted: Parts) -> None:
    starts = dict(zip(parts, np.cumsum([0, *parts.values()]), strict=False))
    order = np.concatenate([starts[key] + np.arange(width) for key, width in wanted.items()])
    for array in arrays:
        for block in blocks(0 if array is None else len(array)):
            array[block] = array[block][:, order]  # type: ignore[index]


def _split(key: str) -> tuple[str, str]:
    """`Angle`, `angle_deg` and `angle [rad]` are one column."""
    name, unit = split_unit(key)
    if not unit and (ending := _UNIT_ENDING.fullmatch(key)):
        name, unit = ending.groups()
    return canonical(name), unit


def _counterparts(parts: Parts, wanted: Parts) -> dict[str, str]:
    """Map each key to its name among `wanted`, or else to itself."""
    spelled = {x: key for key in wanted for x in (_split(key)[0], canonical(key))}
    return {
        key: key if key in wanted else spelled.get(canonical(key), spelled.get(_split(key)[0], key))
        for key in parts
    }


def _convert(
    episodes: Episodes,
    arrays: Sequence[Array | None],
    columns: slice,
    key: str,
    known: str,
    model_name: str,
) -> None:
    (name, unit), wanted = _split(key), _split(known)[1]
    if not unit or not wanted or unit == wanted:
        return
    if not (found := conversion(unit, wanted)):
        raise UnderstudyError(
            f"its {name} is in {unit}, but that of {model_name} is in {wanted}. Convert one of "
            "them, or if they are the same, give them one name in data.columns.rename"
        )
    if not np.allclose(found, (1, 0), atol=0):
        for array in (x for x in arrays if x is not None):
            array[:, columns] = array[:, columns].astype(float) * found[0] + found[1]
        episodes.warnings.append(
            f"its {name} is converted from {unit} to {wanted}, as in {model_name}"
        )


def align(episodes: Episodes, model: Episodes, model_name: str) -> None:
    """Give `episodes` the column order and units of `model`, in place, where both have names."""
    states = [episodes.observations, episodes.stored_successors, episodes.final_observations]
    for role, arrays in (("observation", states), ("action", [episodes.actions])):
        parts, wanted = (getattr(x, f"{role}_parts") for x in (episodes, model))
        if len(parts) > 1 and not wanted:
            episodes.warnings.append(
                f"its {role}s are named, and those of {model_name} are only numbered; "
                f"they are matched in this order: {listing(parts)}"
            )
        if not parts or not wanted or list(parts.items()) == list(wanted.items()):
            continue
        known = _counterparts(parts, wanted)
        renamed = {known[key]: width for key, width in parts.items()}
        own, theirs = (listing(f"{k} ({width})" for k, width in x.items()) for x in (parts, wanted))
        difference = f"its {role}s are {own}, but those of {model_name} are {theirs}"
        is_same = renamed == wanted and len(renamed) == len(parts)
        if not is_same and set(renamed) & set(wanted):
            raise UnderstudyError(f"{difference}. Choose the shared ones in data.columns.{role}s")
        start, pairs = 0, known if is_same else dict(zip(parts, wanted, strict=False))
        for key, other in pairs.items():
            _convert(
                episodes, arrays, slice(start, start := start + parts[key]), key, other, model_name
            )
        if is_same:
            _reorder(arrays, renamed, wanted)
            parts.clear()
            parts.update(wanted)
        else:
            episodes.warnings.append(f"{difference}; they are matched in that order")


def with_set_points(
    episodes: Episodes, donors: Sequence[Episodes], listed: Sequence[str]
) -> Episodes:
    """An open-loop test has no set-points, and is given those of runs that do.

    They do not act on the system, so the test stays true, and imagined episodes get real goals.
    """
    own, wanted = episodes.observation_parts, donors[0].observation_parts
    if not own or len(own) >= len(wanted):
        return episodes
    lacking = [x for x in wanted if x not in _counterparts(own, wanted).values()]
    if len(own) + len(lacking) != len(wanted) or not all(is_set_point(x, listed) for x in lacking):
        return episodes
    is_lent = np.repeat([x in lacking for x in wanted], list(wanted.values()))
    lent = np.concatenate(
        [x.observations[:, is_lent] for x in donors if list(x.observation_parts) == list(wanted)]
    )
    # A distance to a target is named alike, but it is a measurement, and keeps changing.
    are_listed = all(any(is_called(x, entry) for entry in listed) for x in lacking)
    if not are_listed and (np.diff(lent, axis=0) != 0).mean(0).max() > _SELDOM:
        return episodes
    lent = np.resize(lent, (len(episodes) + 1, lent.shape[1]))
    later, finals = episodes.stored_successors, episodes.final_observations
    note = f"it has no {listing(lacking)}, as in an open-loop test, and borrows those of other runs"
    return replace(
        episodes,
        observations=np.hstack([episodes.observations, lent[:-1]]),
        stored_successors=None if later is None else np.hstack([later, lent[1:]]),
        final_observations=None
        if finals is None
        else np.hstack([finals, lent[episodes.last_rows + 1]]),
        observation_parts=own | {x: wanted[x] for x in lacking},
        is_open_loop=np.ones(len(episodes), bool),
        warnings=[*episodes.warnings, note],
    )


def _model_of(named: dict[str, Episodes]) -> str:
    """Name the first file with the most columns and units, which the others then follow."""
    keys = {name: [*x.observation_parts, *x.action_parts] for name, x in named.items()}
    units: dict[str, dict[str, str]] = {}
    for name, own in keys.items():
        for column, unit in map(split_unit, own):
            units.setdefault(canonical(column), {}).setdefault(unit, name)
    for column, files in units.items():
        if "" in files and len(stated := [x for x in files if x]) > 1:
            raise UnderstudyError(
                f"{files['']}: its {column} has no unit, and other files have it in "
                f"{' and in '.join(stated)}. Give it its unit in data.columns.rename"
            )
    return max(keys, key=lambda x: (len(keys[x]), sum(bool(split_unit(k)[1]) for k in keys[x])))


def _each_kind_once(named: dict[str, Episodes]) -> list[str]:
    """Warnings that differ only in their numbers are of one kind."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for name, episodes in named.items():
        for text in episodes.warnings:
            kinds.setdefault(re.sub(r"(?<!\w)\d[\d.,]*", "", text), []).append((name, text))
    return [
        f"{name}: {text}" + (f" (likewise in {len(more):,} more files)" if more else "")
        for (name, text), *more in kinds.values()
    ]


def _steps(piece: Episodes) -> Array:
    """Number the rows from the first, by the clock if there is one, so that gaps count."""
    if piece.stamps is None or not piece.period:
        return np.arange(len(piece))
    return np.asarray(((piece.stamps - piece.stamps[0]) / piece.period).round())


def join(named: dict[str, Episodes], set_points: Sequence[str] = ()) -> Episodes:
    """Empty `named` while joining, so that memory holds little more than the result."""
    first_name = next(iter(named))
    steps = [np.c_[np.full(len(x), i), _steps(x)] for i, x in enumerate(named.values())]
    places: dict[str, Any] = {"files": tuple(named), "file_rows": np.vstack(steps).astype(np.int32)}
    if len(named) == 1:
        return replace(named.pop(first_name), **places)
    model_name = _model_of(named)
    widths, pictures = named[model_name].widths, named[model_name].image_shape
    donors = [named[model_name], *(x for name, x in named.items() if name != model_name)]
    named.update({name: with_set_points(x, donors, set_points) for name, x in named.items()})
    del donors
    for name in named:
        with blaming(name):
            align(named[name], named[model_name], model_name)
            if (shown := named[name].image_shape) != pictures:
                raise UnderstudyError(
                    f"it holds {observed(shown)}, but {model_name} holds {observed(pictures)}"
                )
            if (found := named[name].widths) != widths:
                raise UnderstudyError(
                    f"it has {found[0]} observation and {found[1]} action columns, "
                    f"but {model_name} has {widths[0]} and {widths[1]}"
                )
    total = sum(map(len, named.values()))
    check_declared(
        "all files' observations", (total, *(pictures or widths[:1])), np.dtype(np.uint8)
    )
    env_ids = list(dict.fromkeys(x.env_id for x in named.values() if x.env_id))
    warnings = _each_kind_once(named)
    jitters = [x.jitter for x in named.values() if x.jitter is not None]
    if len(env_ids) > 1:
        warnings.append(f"its files were recorded in {listing(env_ids)}: their physics may differ")
    has_rewards = any(x.rewards is not None for x in named.values())
    paid = [x.step_rewards for x in named.values() if x.step_rewards is not None]
    open_loop = [
        np.zeros(len(x), bool) if x.is_open_loop is None else x.is_open_loop for x in named.values()
    ]
    dtype = np.result_type(*{x.observations.dtype for x in named.values()})
    joined = Episodes(
        layout="+".join(dict.fromkeys(x.layout for x in named.values())),
        observations=np.empty((total, widths[0]), dtype),
        actions=np.empty((total, widths[1]), np.float32),
        rewards=np.zeros(total) if has_rewards else None,
        stored_successors=None,
        has_successor=np.concatenate([x.has_successor for x in named.values()]),
        terminated=np.concatenate([x.terminated for x in named.values()]),
        lengths=np.concatenate([x.lengths for x in named.values()]),
        last_is_finished=True,
        env_id=env_ids[0] if env_ids else None,
        warnings=warnings,
        final_observations=np.concatenate(
            [x.next_observations(x.last_rows) for x in named.values()], dtype=dtype
        ),
        partial=np.concatenate(
            [~x.whole | (has_rewards and x.rewards is None) for x in named.values()]
        ),
        observation_parts=named[model_name].observation_parts,
        action_parts=named[model_name].action_parts,
        image_shape=pictures,
        is_open_loop=np.concatenate(open_loop) if any(map(np.any, open_loop)) else None,
        period=next((x.period for x in named.values() if x.period), None),
        jitter=float(np.mean(jitters)) if jitters else None,
        step_rewards=np.concatenate(paid) if len(paid) == len(named) else None,
        **places,
    )
    stop = 0
    for name in list(named):
        piece = named.pop(name)
        rows = slice(stop, stop := stop + len(piece))
        joined.observations[rows], joined.actions[rows] = piece.observations, piece.actions
        if joined.rewards is not None and piece.rewards is not None:
            joined.rewards[rows] = piece.rewards
    return joined
