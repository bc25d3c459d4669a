"""ROS bags and MCAP files. A column is a topic and a field: /joint_states/position/elbow."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...core.config import as_list
from ...core.errors import UnderstudyError
from ..columns import MAX_WIDTH, Column, as_matrix
from ..config import DataConfig
from ..episodes import Array, Episodes
from ..tables.names import natural_order
from ..timing.signals import Signal, from_signals
from .messages import Recording, open_recording
from .objects import MAX_NESTING

_LONGEST_ARRAY, _SURVEYED = 1024, 5  # Longer arrays are pictures or scans.
_SKIPPED = ("header", "layout", "__msgtype__")
_SAME_CLOCK = 1.0  # seconds


def _fields(message: Any) -> Mapping[str, Any]:
    return message if isinstance(message, Mapping) else getattr(message, "__dict__", {})


def _numbers(
    value: Any, name: str, joints: Any = (), depth: int = 0
) -> Iterator[tuple[str, float]]:
    """Arrays beside a list of names, as in a JointState, go by those: their order may change."""
    if isinstance(value, int | float | np.number):
        yield name, value  # type: ignore[misc]
    elif depth > MAX_NESTING:
        raise UnderstudyError(f"'{name}' is nested deeper than the limit of {MAX_NESTING}")
    elif isinstance(value, list | np.ndarray):
        if len(value) <= _LONGEST_ARRAY:
            is_named = len(value) == len(joints) and not (len(value) and _fields(value[0]))
            items = value.tolist() if isinstance(value, np.ndarray) else value
            for key, item in zip(joints if is_named else range(len(value)), items, strict=True):
                yield from _numbers(item, f"{name}/{key}", joints, depth + 1)
    else:
        fields = _fields(value)
        names = fields.get("name", fields.get("joint_names"))
        joints = names if isinstance(names, list) else joints
        for key, item in fields.items():
            if key not in _SKIPPED:
                yield from _numbers(item, f"{name}/{key}", joints, depth + 1)


def _stamp(message: Any) -> int:
    """In nanoseconds; 0 if it has none."""
    stamp = _fields(_fields(_fields(message).get("header")).get("stamp"))
    return int(stamp.get("sec", 0)) * 10**9 + int(stamp.get("nanosec", stamp.get("nsec", 0)))


def _path(name: object) -> str:
    """`joint_states.position[0]` becomes `/joint_states/position/0`."""
    return "/" + str(name).replace(".", "/").replace("[", "/").replace("]", "").strip("/")


def _matches(entry: str, name: str) -> bool:
    return fnmatchcase(_path(name), entry) or fnmatchcase(_path(name), f"{entry}/*")


def _contents(recording: Recording) -> str:
    lines = []
    for topic, kind in sorted(recording.topics.items()):
        try:
            first = list(islice(recording.messages([topic]), _SURVEYED))
            names = dict.fromkeys(name for *_, x in first for name, _ in _numbers(x, ""))
            found = ", ".join(x[1:] for x in list(names)[:60]) or "no numbers"
        except UnderstudyError as error:
            found = str(error)
        lines.append(f"  {topic} ({kind}): {found}")
    return "\n".join(lines)


def _needs_names(recording: Recording, cause: str) -> UnderstudyError:
    return UnderstudyError(
        f"{cause}. Its topics and their fields are:\n{_contents(recording)}\n"
        "Name them in params.yaml, as /topic, /topic/field or /topic/field/joint:\n"
        "data:\n  columns:\n    observations: [/TOPIC/FIELD]\n    actions: [/TOPIC/FIELD]"
    )


@dataclass
class _Samples:
    received: "array[int]" = field(default_factory=lambda: array("q"))
    stamped: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


def _collect(recording: Recording, entries: list[str]) -> dict[str, _Samples]:
    topics = [
        topic
        for topic in recording.topics
        if any(_matches(x, topic) or x.startswith(f"{_path(topic)}/") for x in entries)
    ]
    columns: dict[str, _Samples] = defaultdict(_Samples)
    is_wanted: dict[str, bool] = {}
    for topic, received, message in recording.messages(topics) if topics else ():
        stamp = _stamp(message)
        for name, value in _numbers(message, topic):
            if name not in is_wanted:
                is_wanted[name] = any(_matches(entry, name) for entry in entries)
                if len(is_wanted) > MAX_WIDTH:
                    raise UnderstudyError(f"it has more fields than the limit of {MAX_WIDTH:,}")
            if is_wanted[name]:
                (samples := columns[name]).received.append(received)
                samples.stamped.append(stamp)
                samples.values.append(value)
    return columns


def _times(samples: _Samples, origin: int, all_are_stamped: bool) -> tuple[Array, Array]:
    """Seconds, and which samples to take in which order.

    A header's stamp is the better time, if it is on the same clock as the other topics' times.
    """
    received, stamped = (
        (np.asarray(x) - origin) * 1e-9 for x in (samples.received, samples.stamped)
    )
    rows = received.argsort(kind="stable")
    if not np.all(samples.stamped):
        return received, rows
    if len(resets := np.flatnonzero(np.diff(stamped[rows]) < -_SAME_CLOCK)):
        return received, np.delete(rows, np.minimum([*resets, *resets + 1], len(rows) - 1))
    if all_are_stamped or abs(np.median(stamped - received)) < _SAME_CLOCK:
        return stamped, stamped.argsort(kind="stable")
    return received, rows


def read_bag(path: Path, layout: str, config: DataConfig) -> Episodes:
    """A bag is one run."""
    wanted = {
        role: [_path(x) for x in as_list(getattr(config.columns, role) or [])]
        for role in ("observations", "actions")
    }
    with open_recording(path, layout) as recording:
        if not wanted["observations"]:
            raise _needs_names(recording, "data.columns does not say which topics to read")
        columns = _collect(recording, [*wanted["observations"], *wanted["actions"]])
        for role, entries in wanted.items():
            if missing := [x for x in entries if not any(_matches(x, name) for name in columns)]:
                cause = f"data.columns.{role} names {', '.join(missing)}, which it lacks"
                raise _needs_names(recording, cause)
    origin = min(x.received[0] for x in columns.values())
    offsets = [np.median(np.subtract(x.stamped, x.received)) * 1e-9 for x in columns.values()]
    all_are_stamped = all(
        np.all(x.stamped) and np.diff(x.stamped).min(initial=0) > -_SAME_CLOCK * 1e9
        for x in columns.values()
    ) and bool(np.ptp(offsets) < _SAME_CLOCK)

    def signal(name: str) -> Signal:
        times, rows = _times(columns[name], origin, all_are_stamped)
        values = as_matrix(Column(name, np.asarray(columns[name].values)), dtype=None)
        return Signal(name, times[rows], values[rows])

    names = sorted(columns, key=natural_order)
    states, commands = (
        [signal(x) for x in dict.fromkeys(n for e in entries for n in names if _matches(e, n))]
        for entries in wanted.values()
    )
    episodes = from_signals(layout, states, commands, config.period)
    if unused := [role for role in config.columns.given() if role not in wanted]:
        note = f"a bag gives only observations and actions, not data.columns.{unused[0]}"
        return replace(episodes, warnings=[*episodes.warnings, note])
    return episodes
