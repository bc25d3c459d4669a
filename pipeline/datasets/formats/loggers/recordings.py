"""What every logger's format gives, named signals with their clocks, and the choice among them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial

from ....core.config import as_list
from ....core.errors import UnderstudyError
from ....core.names import canonical, is_called, is_set_point, split_unit
from ...columns import MAX_WIDTH, NoDataError
from ...config import ColumnsConfig, DataConfig
from ...episodes import Episodes
from ...tables.names import ALL_NAMES, field_of, listing, renamed
from ...timing.clock import Origin
from ...timing.signals import Signal, from_signals

_ROLES = ("observations", "actions")


@dataclass(frozen=True)
class Recording:
    """It holds one run. A signal is read only when it is asked for, and its name is a path."""

    layout: str
    signals: Mapping[str, Callable[[], Signal]]
    origin: Callable[[], Origin | None] = lambda: None
    warnings: list[str] = field(default_factory=list)
    # It lists the file if `signals` holds only part of it.
    contents: Callable[[], str] | None = None


def as_path(name: object) -> str:
    """`joint_states.position[0]` becomes `joint_states/position/0`."""
    return re.sub(r"[.\[]", "/", split_unit(str(name))[0]).replace("]", "").strip("/")


def matching(entry: object, names: Iterable[str]) -> list[str]:
    """An entry is a signal's whole name or its first parts, or else some parts further on."""
    wanted, names = as_path(entry), list(names)

    def has(name: str, start: int) -> bool:
        parts = as_path(name).split("/")
        heads = ("/".join(parts[start:stop]) for stop in range(start + 1, len(parts) + 1))
        if "*" in wanted:
            return any(fnmatchcase(x.lower(), wanted.lower()) for x in heads)
        return canonical(wanted) in map(canonical, heads)

    exact = [x for x in names if entry in (x, split_unit(x)[0])]
    found = exact or [x for x in names if has(x, 0) or is_called(x, str(entry))]
    if not found and not str(entry).startswith("/"):
        found = [x for x in names if any(has(x, n) for n in range(1, as_path(x).count("/") + 1))]
        if "*" not in wanted and len({as_path(x).partition("/")[0] for x in found}) > 1:
            raise UnderstudyError(
                f"{entry} could mean any of {listing(found)}. Give its whole name"
            )
    return found


def asked_signals(columns: ColumnsConfig) -> list[str]:
    return [str(x) for role in _ROLES for x in as_list(getattr(columns, role) or [])]


def named_in(columns: ColumnsConfig) -> list[str]:
    """List every name that the settings may ask of a recording."""
    return [*asked_signals(columns), *(columns.rename or {}), *columns.marks()]


def _entries(recording: Recording, columns: ColumnsConfig, role: str) -> list[str | int]:
    tops = dict.fromkeys(as_path(x).partition("/")[0] for x in recording.signals)
    return as_list(getattr(columns, role) or [x for x in tops if field_of(x) == role and x[1:]])


def lacking(names: Iterable[str], columns: ColumnsConfig) -> list[str]:
    """List the observations and actions that the settings name and these signals lack."""
    names = [renamed(x, columns) for x in names]
    absent = (x for x in asked_signals(columns) if not matching(x, names))
    return [x for x in absent if not is_set_point(x, columns.set_points)]


def _refusal(recording: Recording, cause: str) -> UnderstudyError:
    contents = recording.contents() if recording.contents else listing(recording.signals, ALL_NAMES)
    return NoDataError(
        f"{cause}. Its signals are:\n{contents}\n"
        "Name them in params.yaml, whole or by their first parts:\n"
        "data:\n  columns:\n    observations: [NAME, NAME]\n    actions: [NAME]"
    )


def _under(name: str, read: Callable[[], Signal]) -> Signal:
    signal = read()
    unit = "" if split_unit(name)[1] else split_unit(signal.name)[1]
    return replace(signal, name=f"{name} [{unit}]" if unit else name)


def read_recording(recording: Recording, config: DataConfig) -> Episodes:
    columns = config.columns
    signals = {
        (new := renamed(k, columns)): partial(_under, new, x) for k, x in recording.signals.items()
    }
    if len(signals) < len(recording.signals):
        raise UnderstudyError("data.columns.rename gives several signals the same name")
    if not _entries(recording, columns, "observations"):
        raise _refusal(recording, "data.columns does not say which signals to read")
    chosen: dict[str, list[Signal]] = {}
    for role in _ROLES:
        found = {x: matching(x, signals) for x in _entries(recording, columns, role)}
        may_lack = [
            x
            for x in found
            if any(found.values())
            and role == "observations"
            and is_set_point(str(x), columns.set_points)
        ]
        if missing := [x for x, names in found.items() if not names and x not in may_lack]:
            raise _refusal(
                recording, f"data.columns.{role} names {listing(missing)}, which it lacks"
            )
        names = list(dict.fromkeys(name for x in found.values() for name in x))
        if len(names) > MAX_WIDTH:
            raise UnderstudyError(f"it has more {role} than the limit of {MAX_WIDTH:,}")
        read = {name: signals[name]() for name in names}
        chosen[role] = [x for x in read.values() if x.values.dtype.kind in "biuf"]
        for entry, own in found.items():
            if own and all(read[x].values.dtype.kind not in "biuf" for x in own):
                raise UnderstudyError(f"data.columns.{role} names {entry}, which holds no numbers")
    if twice := {x.name for x in chosen["observations"]} & {x.name for x in chosen["actions"]}:
        raise UnderstudyError(f"data.columns gives {listing(sorted(twice))} to two fields")
    marks = {
        x: signals[own[0]]()
        for x in columns.marks()
        if x != "time" and len(own := matching(x, signals)) == 1
    }
    states, commands = chosen.values()
    episodes = from_signals(recording.layout, states, commands, marks, config, recording.origin())
    episodes.warnings.extend(recording.warnings)
    if unused := [role for role in columns.given() if role not in (*_ROLES, "time")]:
        episodes.warnings.append(
            f"it gives only observations and actions, not data.columns.{unused[0]}"
        )
    return episodes
