"""Columns' names as people write them, with their units."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from .errors import UnderstudyError

_UNIT = re.compile(r"(.*\S)\s*[\[(]\s*([^\[\]()]*[^\d\s\[\]().,][^\[\]()]*?)\s*[\])]")
_PURE_NUMBER = re.compile(r"(.*\S) [\[(](1)[\])]")  # After a space, this is a unit.
_INDEX = re.compile(r"\s*\[\d+\]$")
_SET_POINT = re.compile(r"(^|_)(sp|set_?point|target|ref|reference|goal|desired|soll\w*)\d*(_|$)")
_remembered = lru_cache(maxsize=2**16)  # Every file of a folder has the same names.


@_remembered
def canonical(name: str) -> str:
    """`Obs[3]`, `obs.3` and `OBS 3` all become `obs_3`, and `obs_3_next` becomes `next_obs_3`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
    return "_".join([words[-1], *words[:-1]] if words[-1:] == ["next"] else words)


@_remembered
def split_unit(name: str) -> tuple[str, str]:
    """`angle [rad]` and `angle (rad)` become `angle` and `rad`. `angle[0]` has no unit."""
    text = name.strip() if len(name) < 200 else ""
    found = _UNIT.fullmatch(text) or _PURE_NUMBER.fullmatch(text)
    return (found[1], found[2]) if found else (name, "")


def without_role(name: str) -> str:
    """Strip a prefix that only marks an observation, so that `obs_speed` becomes `speed`."""
    return re.sub(r"(?i)^(observations?|obs|states?)[\W_]+", "", name)


@_remembered
def is_called(name: str, wanted: str) -> bool:
    """Tell whether `wanted` means this column, with or without its unit and index, or by pattern.

    Letter case and punctuation do not matter.
    """
    bare = split_unit(name)[0]
    spellings = canonical(name), canonical(bare), canonical(_INDEX.sub("", bare))
    return (canonical(wanted) in spellings and "*" not in wanted) or fnmatchcase(
        name.lower(), wanted.lower()
    )


def is_set_point(name: str, listed: Iterable[str | int] = ()) -> bool:
    """Tell whether the column is among `listed`, or is named as set-points usually are."""
    return bool(_SET_POINT.search(canonical(name))) or any(is_called(name, str(x)) for x in listed)


def column_names(parts: Mapping[str, int], width: int, kind: str) -> list[str]:
    names = [key if n == 1 else f"{key}[{i}]" for key, n in parts.items() for i in range(n)]
    return names if len(names) == width else [f"{kind} {i}" for i in range(width)]


def find_columns(
    wanted: Iterable[str | int], parts: Mapping[str, int], width: int, key: str
) -> list[int]:
    """Find the observation columns that a params key names. A part's name means all its columns."""
    names, found = column_names(parts, width, "observation"), []
    owners = [part for part, count in parts.items() for _ in range(count)]
    for entry in wanted:
        if isinstance(entry, int):
            if not 0 <= entry < width:
                raise UnderstudyError(
                    f"{key} names column {entry}, but observations have {width} columns, "
                    "counted from 0"
                )
            found.append(entry)
            continue
        short = without_role(entry)
        columns = list(enumerate(zip(names, owners, strict=False)))
        matches = [
            [i for i, own in columns if entry in own],
            *(
                [i for i, own in columns if any(is_called(x, name) for x in own)]
                for name in (entry, short)
            ),
        ]
        if not any(matches):
            known = ", ".join(parts) or f"only numbered, from 0 to {width - 1}"
            raise UnderstudyError(f"{key} names {entry}, but the observations are {known}")
        found += next(filter(None, matches))
    return list(dict.fromkeys(found))
