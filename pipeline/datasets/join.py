"""Bring data sets to one column order, and join them."""

import re
from collections.abc import Sequence

import numpy as np

from ..core.errors import UnderstudyError, blaming
from ..core.names import canonical, split_unit
from .columns import blocks, check_declared
from .episodes import Array, Episodes, Parts
from .spaces import observed
from .tables.names import listing


def _reorder(arrays: Sequence[Array | None], parts: Parts, wanted: Parts) -> None:
    starts = dict(zip(parts, np.cumsum([0, *parts.values()]), strict=False))
    order = np.concatenate([starts[key] + np.arange(width) for key, width in wanted.items()])
    for array in arrays:
        for block in blocks(0 if array is None else len(array)):
            array[block] = array[block][:, order]  # type: ignore[index]


def align(episodes: Episodes, model: Episodes, model_name: str) -> None:
    """Give `episodes` the column order of `model`, in place, where both name their columns."""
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
        # `Angle` and `angle [rad]` are one column.
        spelled = {canonical(split_unit(key)[0]): key for key in wanted}
        renamed = {
            known
            if split_unit(key)[1] in ("", split_unit(known)[1]) or known == split_unit(known)[0]
            else key: width
            for key, width in parts.items()
            for known in [key if key in wanted else spelled.get(canonical(split_unit(key)[0]), key)]
        }
        if renamed == wanted and len(renamed) == len(parts):
            _reorder(arrays, renamed, wanted)
            parts.clear()
            parts.update(wanted)
            continue
        own, theirs = (listing(f"{k} ({width})" for k, width in x.items()) for x in (parts, wanted))
        difference = f"its {role}s are {own}, but those of {model_name} are {theirs}"
        units = {canonical(name): unit for name, unit in map(split_unit, wanted)}
        for name, unit in map(split_unit, parts):
            if unit and units.get(canonical(name), "") not in ("", unit):
                raise UnderstudyError(
                    f"its {name} is in {unit}, but that of {model_name} is in "
                    f"{units[canonical(name)]}. Convert one of them"
                )
        if set(parts) & set(wanted):
            raise UnderstudyError(f"{difference}. Choose the shared ones in data.columns.{role}s")
        episodes.warnings.append(f"{difference}; they are matched in that order")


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


def join(named: dict[str, Episodes]) -> Episodes:
    """Empties `named` as it goes, so that memory holds little more than the result."""
    first_name = next(iter(named))
    if len(named) == 1:
        return named.pop(first_name)
    widths, pictures = named[first_name].widths, named[first_name].image_shape
    model_name = next((name for name, x in named.items() if x.observation_parts), first_name)
    for name in named:
        with blaming(name):
            align(named[name], named[model_name], model_name)
            if (shown := named[name].image_shape) != pictures:
                raise UnderstudyError(
                    f"it holds {observed(shown)}, but {first_name} holds {observed(pictures)}"
                )
            if (found := named[name].widths) != widths:
                raise UnderstudyError(
                    f"it has {found[0]} observation and {found[1]} action columns, "
                    f"but {first_name} has {widths[0]} and {widths[1]}"
                )
    total = sum(map(len, named.values()))
    check_declared(
        "all files' observations", (total, *(pictures or widths[:1])), np.dtype(np.uint8)
    )
    env_ids = list(dict.fromkeys(x.env_id for x in named.values() if x.env_id))
    warnings, jitters = (
        _each_kind_once(named),
        [x.jitter for x in named.values() if x.jitter is not None],
    )
    if len(env_ids) > 1:
        warnings.append(f"its files were recorded in {listing(env_ids)}: their physics may differ")
    has_rewards = any(x.rewards is not None for x in named.values())
    paid = [x.step_rewards for x in named.values() if x.step_rewards is not None]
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
        period=next((x.period for x in named.values() if x.period), None),
        jitter=float(np.mean(jitters)) if jitters else None,
        step_rewards=np.concatenate(paid) if len(paid) == len(named) else None,
    )
    stop = 0
    for name in list(named):
        piece = named.pop(name)
        rows = slice(stop, stop := stop + len(piece))
        joined.observations[rows], joined.actions[rows] = piece.observations, piece.actions
        if joined.rewards is not None and piece.rewards is not None:
            joined.rewards[rows] = piece.rewards
    return joined
