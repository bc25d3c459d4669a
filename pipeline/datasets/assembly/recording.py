"""What every logger's format gives, named signals with their clocks, and the choice among them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial

from ...core.config import as_list
from ...core.errors import UnderstudyError
from ...core.names import canonical, is_called, is_set_point, split_unit
from ..config import ColumnsConfig, DataConfig
from ..episodes import Episodes
from ..errors import ALL_NAMES, NoDataError, listing
from ..timing.clock import Origin
from ..timing.signals import Signal, from_signals
from .columns import MAX_WIDTH
from .names import field_of, renamed, with_unit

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


def matching(entry: object, names: Iterable[str], may_be_ambiguous: bool = False) -> list[str]:
    """List the signals that an entry means: by a whole name, its first parts, or else others."""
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
        tops = {as_path(x).partition("/")[0] for x in found}
        if len(tops) > 1 and not may_be_ambiguous and "*" not in wanted:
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
    """Return the names that the settings give for this field, or else its usual ones."""
    tops = dict.fromkeys(as_path(x).partition("/")[0] for x in recording.signals)
    return as_list(getattr(columns, role) or [x for x in tops if field_of(x) == role and x[1:]])


def lacking(names: Iterable[str], columns: ColumnsConfig) -> list[str]:
    """List the observations and actions that the settings name and these signals lack."""
    names = [renamed(x, columns) for x in names]
    absent = (x for x in asked_signals(columns) if not matching(x, names, may_be_ambiguous=True))
    return [x for x in absent if not is_set_point(x, columns.set_points)]


def _contents(recording: Recording) -> str:
    listed = recording.contents() if recording.contents else listing(recording.signals, ALL_NAMES)
    return (
        f"its signals are:\n{listed}\nName them, whole or by their first parts, with "
        "--observations and --actions or in params.yaml:\n"
        "data:\n  columns:\n    observations: [NAME, NAME]\n    actions: [NAME]"
    )


def _under(name: str, read: Callable[[], Signal]) -> Signal:
    """Read a signal, and give it this name. It keeps its unit, unless the name has one."""
    signal = read()
    unit = "" if split_unit(name)[1] else split_unit(signal.name)[1]
    return replace(signal, name=with_unit(name, unit))


def _chosen(recording: Recording, columns: ColumnsConfig, role: str) -> list[Signal]:
    """Read a field's signals. A run may lack set-points, since it may be an open-loop test."""
    found = {x: matching(x, recording.signals) for x in _entries(recording, columns, role)}
    missing = [x for x, names in found.items() if not names]
    if role == "observations" and any(found.values()):
        missing = [x for x in missing if not is_set_point(str(x), columns.set_points)]
    if missing:
        cause = f"data.columns.{role} names {listing(missing)}, which it lacks"
        raise NoDataError(f"{cause}; {_contents(recording)}")
    names = dict.fromkeys(name for x in found.values() for name in x)
    if len(names) > MAX_WIDTH:
        raise UnderstudyError(f"it has more {role} than the limit of {MAX_WIDTH:,}")
    read = {name: recording.signals[name]() for name in names}
    numeric = {name: x for name, x in read.items() if x.values.dtype.kind in "biuf"}
    for entry, own in found.items():
        if own and numeric.keys().isdisjoint(own):
            raise UnderstudyError(f"data.columns.{role} names {entry}, which holds no numbers")
    return list(numeric.values())


def read_recording(recording: Recording, config: DataConfig) -> Episodes:
    columns = config.columns
    signals = {
        (new := renamed(k, columns)): partial(_under, new, x) for k, x in recording.signals.items()
    }
    if len(signals) < len(recording.signals):
        raise UnderstudyError("data.columns.rename gives several signals the same name")
    recording = replace(recording, signals=signals)
    if not _entries(recording, columns, "observations"):
        contents = _contents(recording)
        raise NoDataError(f"data.columns does not say which signals to read; {contents}", contents)
    states, commands = (_chosen(recording, columns, role) for role in _ROLES)
    if twice := {x.name for x in states} & {x.name for x in commands}:
        raise UnderstudyError(f"data.columns gives {listing(sorted(twice))} to two fields")
    marks = {
        x: signals[own[0]]()
        for x in columns.marks()
        if x != "time" and len(own := matching(x, signals)) == 1
    }
    episodes = from_signals(recording.layout, states, commands, marks, config, recording.origin())
    episodes.warnings.extend(recording.warnings)
    if unused := [role for role in columns.given() if role not in (*_ROLES, "time")]:
        episodes.warnings.append(
            f"it gives only observations and actions, not data.columns.{unused[0]}"
        )
    return episodes
