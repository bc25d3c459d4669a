"""Bring data sets to one column order, and join them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.errors import UnderstudyError, blaming
from ..core.names import canonical, is_called, is_set_point, split_unit
from .assembly.columns import check_declared
from .assembly.units import conversion
from .episodes import Array, Episodes, Parts, blocks
from .errors import listing, observed

_SELDOM = 0.2  # A set-point changes in at most this share of the steps.
_UNIT_ENDING = re.compile(
    r"(.+)_([mck]?m|k?n|k?N|m?[AV]|k?W|[kM]?Pa|m?bar|rad|deg|rpm|deg[CF]|k?g)"
)


def _places(parts: Parts) -> dict[str, Array]:
    """Return the numbers of each key's columns."""
    edges = np.cumsum([0, *parts.values()])
    return {key: np.arange(*edges[n : n + 2]) for n, key in enumerate(parts)}


def _split(key: str) -> tuple[str, str]:
    """Return the name and the unit, so that `Angle`, `angle_deg` and `angle [rad]` are one."""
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


def _conversion(key: str, known: str, model_name: str) -> tuple[float, float, str] | None:
    """Return the factor and the offset to the unit of `known`, and a note, if it is another."""
    (name, unit), wanted = _split(key), _split(known)[1]
    if not unit or not wanted or unit == wanted:
        return None
    if not (found := conversion(unit, wanted)):
        raise UnderstudyError(
            f"its {name} is in {unit}, but that of {model_name} is in {wanted}. Convert one of "
            "them, or if they are the same, give them one name in data.columns.rename"
        )
    note = f"its {name} is converted from {unit} to {wanted}, as in {model_name}"
    return None if np.allclose(found, (1, 0), atol=0) else (*found, note)


def align(episodes: Episodes, model: Episodes, model_name: str) -> None:
    """Give `episodes` the column order and units of `model`, in place, where both have names."""
    states = list(episodes.observation_arrays.values())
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
        places = _places(parts)
        for key, other in known.items() if is_same else zip(parts, wanted, strict=False):
            if found := _conversion(key, other, model_name):
                factor, offset, note = found
                episodes.warnings.append(note)
                for array in arrays:
                    array[:, places[key]] = array[:, places[key]].astype(float) * factor + offset
        if not is_same:
            episodes.warnings.append(f"{difference}; they are matched in that order")
            continue
        places = _places(renamed)
        order = np.concatenate([places[key] for key in wanted])
        for array in arrays:
            for block in blocks(len(array)):
                array[block] = array[block][:, order]
        parts.clear()
        parts.update(wanted)


def with_set_points(
    episodes: Episodes, donors: Sequence[Episodes], listed: Sequence[str]
) -> Episodes:
    """Give an open-loop test, which has no set-points, those of the runs that do.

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
    finals = None if finals is None else np.hstack([finals, lent[episodes.last_rows + 1]])
    note = f"it has no {listing(lacking)}, as in an open-loop test, and borrows those of other runs"
    return replace(
        episodes,
        observations=np.hstack([episodes.observations, lent[:-1]]),
        stored_successors=None if later is None else np.hstack([later, lent[1:]]),
        final_observations=finals,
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
    """List the files' warnings. Of those that differ only in their numbers, the first will do."""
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


def _align_all(named: dict[str, Episodes], set_points: Sequence[str]) -> Episodes:
    """Give all files the columns of one of them, in place. Return that one without its rows."""
    model = named[model_name := _model_of(named)]
    donors = [model, *(x for x in named.values() if x is not model)]
    named.update({name: with_set_points(x, donors, set_points) for name, x in named.items()})
    for name, x in named.items():
        with blaming(name):
            align(x, model, model_name)
            if x.image_shape != model.image_shape:
                own, usual = observed(x.image_shape), observed(model.image_shape)
                raise UnderstudyError(f"it holds {own}, but {model_name} holds {usual}")
            if x.widths != model.widths:
                raise UnderstudyError(
                    f"it has {x.widths[0]} observation and {x.widths[1]} action columns, "
                    f"but {model_name} has {model.widths[0]} and {model.widths[1]}"
                )
    return model.only_rows(np.zeros(len(model), bool))


def _optional_field(named: dict[str, Episodes], field: str, filler: float) -> Array | None:
    """Join a field that some files may lack."""
    pieces = [(getattr(x, field), len(x)) for x in named.values()]
    if all(x is None for x, _ in pieces):
        return None
    return np.concatenate([np.full(rows, filler) if x is None else x for x, rows in pieces])


def join(named: dict[str, Episodes], set_points: Sequence[str] = ()) -> Episodes:
    """Join the files. It empties `named`, so that memory holds little more than the result."""
    steps = [np.c_[np.full(len(x), i), _steps(x)] for i, x in enumerate(named.values())]
    files, file_rows = tuple(named), np.vstack(steps).astype(np.int32)
    if len(named) == 1:
        return replace(named.popitem()[1], files=files, file_rows=file_rows)
    model, pieces, total = _align_all(named, set_points), named.values(), len(file_rows)
    shape = (total, *(model.image_shape or model.widths[:1]))
    check_declared("all files' observations", shape, np.dtype(np.uint8))
    env_ids = list(dict.fromkeys(x.env_id for x in pieces if x.env_id))
    warnings = _each_kind_once(named)
    if len(env_ids) > 1:
        warnings.append(f"its files were recorded in {listing(env_ids)}: their physics may differ")
    jitters = [x.jitter for x in pieces if x.jitter is not None]
    finals = np.concatenate([x.next_observations(x.last_rows) for x in pieces])
    joined = Episodes(
        layout="+".join(dict.fromkeys(x.layout for x in pieces)),
        observations=np.empty((total, model.widths[0]), finals.dtype),
        actions=np.empty((total, model.widths[1]), np.float32),
        has_successor=np.concatenate([x.has_successor for x in pieces]),
        terminated=np.concatenate([x.terminated for x in pieces]),
        lengths=np.concatenate([x.lengths for x in pieces]),
        whole=np.concatenate([x.whole for x in pieces]),
        rewards=_optional_field(named, "rewards", np.nan),
        final_observations=finals,
        observation_parts=model.observation_parts,
        action_parts=model.action_parts,
        image_shape=model.image_shape,
        env_id=env_ids[0] if env_ids else None,
        warnings=warnings,
        period=next((x.period for x in pieces if x.period), None),
        jitter=float(np.mean(jitters)) if jitters else None,
        files=files,
        file_rows=file_rows,
        is_open_loop=_optional_field(named, "is_open_loop", False),
    )
    stop = 0
    for piece in map(named.pop, files):
        rows = slice(stop, stop := stop + len(piece))
        joined.observations[rows], joined.actions[rows] = piece.observations, piece.actions
    return joined
