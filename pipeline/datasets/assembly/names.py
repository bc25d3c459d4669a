"""Which of a file's names hold which field, by the usual spellings or by `data.columns`."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...core.config import as_list
from ...core.errors import UnderstudyError
from ...core.names import canonical, is_called, is_set_point, split_unit
from ..config import ColumnsConfig
from ..errors import ALL_NAMES, NoDataError, listing

_STATES = ("observations", "observation", "obs", "states", "state", "s")
# The first spelling that a file uses wins.
SPELLINGS = {
    "next_observations": (
        *(f"{word}_{name}" for name in _STATES for word in ("next", "new")),
        *(f"{name}_next" for name in _STATES),
    ),
    "observations": _STATES,
    "actions": ("actions", "action", "acts", "act", "a"),
    "rewards": ("rewards", "reward", "rews", "rew", "r"),
    "terminals": ("terminals", "terminal", "terminations", "terminated", "is_terminal"),
    "timeouts": ("timeouts", "timeout", "truncations", "truncated"),
    "dones": ("dones", "done", "episode_terminals", "is_last"),
    "starts": ("episode_starts", "episode_start", "is_first"),
    "episode": tuple(
        f"{name}{suffix}"
        for name in ("episode", "ep", "trajectory", "traj")
        for suffix in ("", "s", "_id", "_ids", "_index", "_idx")
    ),
    "step": ("step", "timestep", "time_step", "step_id", "step_index", "frame_index", "t"),
    "time": (
        *("time", "timestamp", "time_stamp", "stamp", "times", "timestamps"),
        *("datetime", "date_time", "elapsed", "elapsed_time", "time_boot", "tout", "t"),
        *("date", "event_time", "sample_time", "time_utc", "timestamp_utc"),
        *("zeit", "millis", "micros"),
    ),
}
VECTORS = ("next_observations", "observations", "actions")
FLAGS = ("terminals", "timeouts", "dones", "starts")
# Loggers keep such columns beside an action.
_ABOUT_ACTIONS = re.compile(
    r"(log_?p(rob)?|prob|logit|dist|mean|(log_?)?std|noise|mask|entropy)s?(_|\d|$)"
)
# It gives the seconds in each unit of time, by its spellings.
TIME_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1e-9: "ns nsec nanos nanosec nanoseconds",
        1e-6: "us µs μs usec micros microsec microseconds",
        1e-3: "ms msec millis millisec milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for spelling in spellings.split()
}
_UNIT_SUFFIX = re.compile(rf"((?<=time)_?|_)(in_)?({'|'.join(TIME_UNITS)}|(h+_)?mm_ss|h+_mm)$")
_RATE_SUFFIX = re.compile(
    r"(?i)(?<=[\W_])([ckm]?m|ft|rad|deg|°|rev|l|k?g)/(s|sec|min|h)(\^?[23]|[²³])?$"
)


def stated_time_unit(name: str) -> float | None:
    """Return the seconds in the unit of a name such as `time [hr]`, `time_ms` or `TimeUS`."""
    suffix = _UNIT_SUFFIX.search(canonical(name)) if canonical(name) != "times" else None
    return TIME_UNITS.get(
        split_unit(name)[1].lower().rstrip(".") or (suffix[3] if suffix else name.lower())
    )


def find_clock(names: Iterable[str]) -> str | None:
    """Find the time column. A capital T is a temperature, unless it has a unit of time."""
    bare = {
        name: _UNIT_SUFFIX.sub("", canonical(split_unit(name)[0])) if name != "times" else name
        for name in names
        if split_unit(name)[0].lower() != "t" or name == "t" or stated_time_unit(name)
    }
    clocks = (name for spelling in SPELLINGS["time"] for name in bare if bare[name] == spelling)
    return next(clocks, None)


def with_unit(name: str, unit: object) -> str:
    """Append the unit, as in `angle [rad]`. Files write a blank or a dash for none."""
    return f"{name} [{unit}]" if unit and str(unit).strip(" -") else name


def renamed(name: str, columns: ColumnsConfig) -> str:
    """Apply data.columns.rename. A new name without a unit keeps that of the old one."""
    for old, new in (columns.rename or {}).items():
        if canonical(old) in (canonical(name), canonical(split_unit(name)[0])):
            return with_unit(str(new), "" if split_unit(str(new))[1] else split_unit(name)[1])
    return name


@lru_cache(maxsize=2**12)
def natural_order(name: str) -> list[tuple[int, str]]:
    """Return a sort key under which `demo_2` comes before `demo_10`."""
    return [(len(x), x) if x.isdigit() else (10**9, x) for x in re.findall(r"\d+|\D+", name)]


def field_of(name: str) -> str | None:
    return next((role for role, known in SPELLINGS.items() if canonical(name) in known), None)


def _mapping_to_paste(names: Sequence[str], roles: Sequence[str]) -> str:
    """Offer every name for each field, since a wrong guess could pass unnoticed."""
    quoted = ", ".join(json.dumps(name, ensure_ascii=False) for name in names[:ALL_NAMES])
    return (
        "Name them with --observations and --actions, or in data.columns. For that, paste this "
        "into params.yaml, and leave each column only where it belongs. "
        "Actions are what was commanded, not what was measured."
        "\ndata:\n  columns:" + "".join(f"\n    {role}: [{quoted}]" for role in roles)
    )


@dataclass(frozen=True)
class Selection:
    """It gives each field's parts in order, as {key: the file's name for it}.

    The key is what follows the field's own name: `qpos` in `obs/qpos`, `3` in `obs_3`.
    """

    parts: dict[str, dict[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    time_unit: str | None = None
    needs_clock: bool = False  # It is true if data.columns names the clock.
    day_first: bool | None = None
    is_step_named: bool = False
    marks: dict[str, str] = field(default_factory=dict)  # A condition's names map to the file's.
    unmatched: list[str | int] = field(default_factory=list)  # The file lacks these observations.

    def names(self, *roles: str) -> list[str]:
        """List the file's names for these fields, or else for all."""
        return [name for role in roles or self.parts for name in self.parts.get(role, {}).values()]

    def require_observations(self, names: Sequence[str]) -> None:
        if "observations" in self.parts:
            return
        roles = [role for role in ("observations", "actions") if role not in self.parts]
        advice = _mapping_to_paste([x for x in names if x not in self.names()], roles)
        has = f"the file has: {listing(names, ALL_NAMES)}.\n{advice}"
        if self.unmatched:
            wanted = listing(self.unmatched, ALL_NAMES)
            raise NoDataError(f"data.columns.observations names {wanted}, but {has}")
        raise NoDataError(f"'observations' is missing; {has}", contents=has)


def _is_nested(name: str) -> bool:
    """Tell a path such as `obs/speed` from a unit's slash, as in `obs_speed [m/s]`."""
    return "/" in _RATE_SUFFIX.sub("", split_unit(name)[0])


def _in_order(parts: list[tuple[str, str]], is_table: bool) -> dict[str, str]:
    """Sort a dict's keys. A table keeps its own order, except among numbered columns."""
    if len(parts) < 2:
        return dict(parts)
    is_table &= not all(_is_nested(name) for _, name in parts)
    stems: dict[str, int] = {}
    for key, _ in parts:
        stems.setdefault(re.split(r"\d", key)[0], len(stems) if is_table else 0)
    ordered = sorted(parts, key=lambda p: (stems[re.split(r"\d", p[0])[0]], natural_order(p[0])))
    if len(dict(ordered)) < len(parts):
        keys = [key for key, _ in parts]
        twins = [name for key, name in parts if keys.count(key) > 1]
        raise UnderstudyError(f"these names mean the same column: {listing(twins)}")
    return dict(ordered)


def _usual_parts(role: str, names: dict[str, str], is_table: bool) -> dict[str, str]:
    """Find a field by its usual spellings. `names` maps each name to its canonical form."""
    if role == "time":
        return {"": clock} if (clock := find_clock(names)) else {}
    units = {x: unit for x in names if (unit := split_unit(x)[1]) not in ("", "1")}
    if role in VECTORS:
        names = names | {name: canonical(split_unit(name)[0]) for name in units}
    for spelling in SPELLINGS[role]:
        if whole := [(x if x in units else "", x) for x in names if names[x] == spelling]:
            return _in_order(whole, is_table)
        if role not in VECTORS:
            continue
        pattern = re.compile(rf"{spelling}(?:_|(?=\d))(.+)")
        found = []
        for name, plain in names.items():
            match = pattern.fullmatch(plain)
            if match and not (role == "actions" and _ABOUT_ACTIONS.match(match[1])):
                key = with_unit(match[1], units.get(name))
                found.append((name.partition("/")[2] if _is_nested(name) else key, name))
        # Beside `action_0`, an `action_log_prob` is no action; nor is `a_max` ever one.
        numbered = [(key, name) for key, name in found if key[0].isdigit()]
        if numbered or (found and len(spelling) > 1):
            return _in_order(numbered or found, is_table)
    return {}


@lru_cache(maxsize=64)  # Every file of a folder has the same names.
def _usual_fields(names: tuple[str, ...], is_table: bool) -> dict[str, dict[str, str]]:
    usual, free = {}, {name: canonical(name) for name in names}
    for role in SPELLINGS:
        usual[role] = _usual_parts(role, free, is_table)
        free = {name: x for name, x in free.items() if name not in usual[role].values()}
    return usual


def _mapped_parts(
    role: str, columns: ColumnsConfig, names: Sequence[str], usual: dict[str, str], is_table: bool
) -> dict[str, str]:
    """Find a field by data.columns. Finding none is no error, since the expert may use others."""
    keys = {name: key for key, name in usual.items() if key}
    parts: dict[str, str] = {}
    missing: list[str | int] = []
    for entry in as_list(getattr(columns, role)):
        if isinstance(entry, int):
            matches = [names[entry]] if is_table and 0 <= entry < len(names) else []
        else:
            matches = [name for name in names if entry in (name, keys.get(name))] or [
                name for name in names if is_called(name, entry)
            ]
        parts |= _in_order([(keys.get(name, name), name) for name in matches], is_table)
        may_lack = role == "observations" and is_set_point(str(entry), columns.set_points)
        missing += [] if matches or may_lack else [entry]
    if parts and missing:
        raise NoDataError(
            f"data.columns.{role} names {listing(missing, ALL_NAMES)}, "
            f"but the file has: {listing(names, ALL_NAMES)}"
        )
    return parts


def _successor_parts(
    observations: dict[str, str], usual: dict[str, str], names: dict[str, str]
) -> dict[str, str]:
    """Put the next observation's parts in the observation's order, if they all pair up."""
    spelled = {plain: name for name, plain in names.items()}
    if len(usual) == 1 and "" in usual and all(key.isdigit() or not key for key in observations):
        return usual
    paired = {
        key: usual.get(key) or spelled.get(f"next_{names[name]}", "")
        for key, name in observations.items()
    }
    return paired if all(paired.values()) else {}


def select(own_names: Sequence[str], columns: ColumnsConfig, is_table: bool = False) -> Selection:
    """Find each field by data.columns, or else by its usual spellings."""
    selection = Selection(
        # PX4 counts microseconds, and only its logs have this column.
        time_unit=columns.time_unit or ("us" if "timestamp_sample" in own_names else None),
        needs_clock="time" in columns.given(),
        day_first=columns.day_first,
        is_step_named="step" in columns.given(),
    )
    names = [renamed(name, columns) for name in own_names]
    plain = {name: canonical(name) for name in names}
    usual = {role: dict(x) for role, x in _usual_fields(tuple(names), is_table).items()}
    usual |= {role: {} for role in ("time", "step") if getattr(columns, role) is False}
    for role, wanted in columns.given().items():
        # A pattern such as `joint*` means the state, not `joint_0_next` as well.
        taken = selection.names() if role == "observations" else []
        parts = _mapped_parts(role, columns, names, usual[role], is_table)
        if role == "observations":
            later = {f"next_{plain[name]}" for name in parts.values()}
            parts = {k: x for k, x in parts.items() if x not in taken and plain[x] not in later}
        if parts:
            selection.parts[role] = dict(list(parts.items())[: 1 if role == "time" else None])
        elif not usual[role]:
            selection.unmatched.extend(as_list(wanted) if role == "observations" else ())
            selection.warnings.append(f"it has none of the names in data.columns.{role}")
    mapped = set(selection.names())
    for role, parts in usual.items():
        if parts and role != "next_observations" and mapped.isdisjoint(parts.values()):
            selection.parts.setdefault(role, parts)

    if "next_observations" not in selection.parts:
        observations = selection.parts.get("observations", {})
        if parts := _successor_parts(observations, usual["next_observations"], plain):
            selection.parts["next_observations"] = parts
        elif usual["next_observations"]:
            selection.warnings.append(
                "its next observations do not have the observations' names, and are not used; "
                "data.columns.next_observations can name them"
            )
    own = dict(zip(names, own_names, strict=True))
    if twice := [x for x, old in zip(names, own_names, strict=True) if own[x] != old]:
        raise UnderstudyError(f"data.columns.rename gives several columns the name {twice[0]}")
    for parts in selection.parts.values():
        parts.update({key: own[name] for key, name in parts.items()})
    for mark in columns.marks():
        found = [x for x in names if x == mark] or [x for x in names if is_called(x, mark)]
        if len(found) == 1:
            selection.marks[mark] = own[found[0]]
    return selection
