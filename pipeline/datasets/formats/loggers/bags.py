"""ROS bags and MCAP files. A signal is a topic and a field: /joint_states/position/elbow."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ....core.errors import UnderstudyError
from ...assembly.columns import MAX_WIDTH, check_nesting
from ...assembly.names import natural_order
from ...assembly.recording import Recording, as_path, matching, named_in
from ...config import ColumnsConfig
from ...episodes import Array
from ...errors import listing
from ...timing.signals import Signal
from .messages import Messages, open_messages

_LONGEST_ARRAY = 1024  # Longer arrays are pictures or scans.
_SURVEYED = 5  # A topic's fields are listed from this many of its messages.
_LISTS_OF_NAMES = ("name", "names", "joint_names", "interface_names")
_OWN_NAMES = ("child_frame_id", "name", "joint_name", "frame_id", "key", "id")
_SKIPPED = ("header", "layout", "__msgtype__", "time_from_start", "child_frame_id")
# One computer's messages and its sensors lag by at most these seconds. More is a clock's reset.
_TRANSPORT, _SENSING, _RESET = 0.01, 0.1, 1.0
_SWITCHES = 10  # Nodes that take turns more often than this send side by side.
_SPIKES = 0.08  # So do they if this share of the values jump away and straight back.


def _fields(message: Any) -> Mapping[str, Any]:
    return message if isinstance(message, Mapping) else getattr(message, "__dict__", {})


def _nanoseconds(time: Any) -> int:
    parts = _fields(time)
    whole, rest = (
        next((parts[x] for x in keys if x in parts), 0)
        for keys in (("sec", "secs", "seconds"), ("nanosec", "nsec", "nsecs", "nanos"))
    )
    return int(whole) * 10**9 + int(rest)


@dataclass(frozen=True, slots=True)
class _Context:
    """A value inherits this from the messages around it."""

    stamp: int = 0
    sender: str = ""
    names: Any = ()
    ahead: int = 0  # A waypoint becomes the target after this many nanoseconds.


def _keys(items: list[Any], names: Any) -> Any:
    """Name a list's items if possible, since their order may change from message to message."""
    for key in _OWN_NAMES if items and _fields(items[0]) else ():
        own = [_fields(x).get(key) for x in items]
        if all(isinstance(x, str | int) and x != "" for x in own) and len(set(own)) == len(own):
            return [str(x).strip("/") for x in own]
    return names if len(names) == len(items) else range(len(items))


def _leaves(
    value: Any, name: str, above: _Context, depth: int = 0
) -> Iterator[tuple[str, Any, _Context]]:
    """Yield each number and text in a message, with its path and its context."""
    if isinstance(value, int | float | np.number | str):
        yield name, value, above
        return
    check_nesting(name, depth)
    if isinstance(value, list | np.ndarray):
        if len(value) and "time_from_start" in _fields(value[0]):
            # Each waypoint is the command from the time at which the one before is due.
            starts = [0, *(_nanoseconds(_fields(x)["time_from_start"]) for x in value)]
            for start, point in zip(starts, value, strict=False):
                yield from _leaves(point, name, replace(above, ahead=start), depth + 1)
        elif len(value) <= _LONGEST_ARRAY:
            items = value.tolist() if isinstance(value, np.ndarray) else value
            for key, item in zip(_keys(items, above.names), items, strict=True):
                yield from _leaves(item, f"{name}/{key}", above, depth + 1)
    else:
        fields = _fields(value)
        names = next((x for key in _LISTS_OF_NAMES if isinstance(x := fields.get(key), list)), None)
        if (header := _fields(fields.get("header"))) or names:
            above = _Context(
                _nanoseconds(header.get("stamp")) or above.stamp,
                " ".join(filter(None, (above.sender, header.get("frame_id")))),
                names or above.names,
                above.ahead,
            )
        for key, item in fields.items():
            if key not in _SKIPPED and key not in _LISTS_OF_NAMES:
                yield from _leaves(item, f"{name}/{key}", above, depth + 1)


def _contents(path: Path, layout: str) -> str:
    lines = []
    with open_messages(path, layout) as bag:
        for topic, kind in sorted(bag.topics.items()):
            try:
                first = [x for *_, x in islice(bag.read([topic]), _SURVEYED)]
                names = dict.fromkeys(leaf[0] for x in first for leaf in _leaves(x, "", _Context()))
                found = ", ".join(x[1:] for x in list(names)[:60]) or "no numbers"
            except UnderstudyError as error:
                found = str(error)
            lines.append(f"  {topic} ({kind}): {found}")
    return "\n".join(lines)


@dataclass
class _Samples:
    # Each sample has three numbers here: when it was received, its stamp, and `ahead`.
    times: "array[int]" = field(default_factory=lambda: array("q"))
    senders: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    def clocks(self, origin: int) -> tuple[Array, Array | None, Array]:
        """Return the three in seconds. The stamps are None if one is missing, or they are reset."""
        received, stamped, ahead = np.asarray(self.times).reshape(-1, 3).T
        is_sound = stamped.all() and np.diff(stamped).min(initial=0) > -_RESET * 1e9
        stamps = (stamped - origin) * 1e-9 if is_sound else None
        return (received - origin) * 1e-9, stamps, ahead * 1e-9


def _collect(bag: Messages, entries: list[str]) -> dict[str, _Samples]:
    def is_asked(topic: str, entry: str) -> bool:
        first_parts = as_path(entry).split("/")[: as_path(topic).count("/") + 1]
        return bool(matching("/" + "/".join(first_parts), [topic]))

    topics = [topic for topic in bag.topics if any(is_asked(topic, x) for x in entries)]
    columns: dict[str, _Samples] = defaultdict(_Samples)
    is_wanted: dict[str, bool] = {}
    for topic, received, sender, message in bag.read(topics) if topics else ():
        for name, value, context in _leaves(message, topic, _Context(sender=sender)):
            if name not in is_wanted:
                is_wanted[name] = any(matching(entry, [name]) for entry in entries)
                if len(is_wanted) > MAX_WIDTH:
                    raise UnderstudyError(f"it has more fields than the limit of {MAX_WIDTH:,}")
            if is_wanted[name]:
                (samples := columns[name]).times.extend((received, context.stamp, context.ahead))
                samples.senders.append(context.sender)
                samples.values.append(value)
    return columns


def _is_interleaved(values: Array) -> bool:
    """Tell whether the values keep jumping away and straight back, as if two nodes sent them."""
    if values.dtype.kind != "f" or len(np.unique(values)) < _SWITCHES or np.isnan(values).any():
        return False
    there, back = np.abs(np.diff(values))[:-1], np.abs(values[2:] - values[:-2])
    is_spike = (there > np.ptp(values) / 10) & (back < there / 10)
    are_many = is_spike.mean() > _SPIKES and is_spike.sum() > _SWITCHES
    return bool(are_many and np.quantile(back, 0.25) < np.ptp(values) / 40)


def _of_one_publisher(name: str, samples: _Samples, publisher: str | None) -> Array:
    """Choose the samples to read. One node may hand over to another, but not send beside it."""
    senders = np.array(samples.senders)
    if publisher == "all":
        return np.ones(len(senders), bool)
    if (senders[1:] != senders[:-1]).sum() > _SWITCHES:
        known = [x for x in np.unique(senders) if publisher in (x, *x.split(), x.lstrip("/"))]
        if not known:
            raise UnderstudyError(
                f"'{name}' is sent by {listing(np.unique(senders))} at once. Name the one to read "
                "in data.columns.publisher, or give `all`"
            )
        return np.isin(senders, known)
    if not any(samples.times[2::3]) and _is_interleaved(np.asarray(samples.values)):
        raise UnderstudyError(
            f"'{name}' jumps between two courses, as if two nodes sent it. Record them on topics "
            "of their own, or set data.columns.publisher to `all` if it is one signal"
        )
    return np.ones(len(senders), bool)


def open_bag(path: Path, columns: ColumnsConfig, layout: str) -> Recording:
    """Time the signals by their stamps if all come from one clock, and otherwise by receipt."""
    with open_messages(path, layout) as bag:
        found = _collect(bag, named_in(columns))
    origin = min((x.times[0] for x in found.values()), default=0)
    clocks = {name: x.clocks(origin) for name, x in found.items()}
    delays = {k: np.quantile(x[0] - x[1], 0.05) for k, x in clocks.items() if x[1] is not None}
    share_a_clock = len(delays) == len(found) > 0 and np.ptp([*delays.values()]) < _SENSING
    warnings: list[str] = []

    def read(name: str) -> Signal:
        received, stamped, ahead = clocks[name]
        times = received if stamped is None else stamped
        if stamped is not None and not share_a_clock and not 0 <= delays[name] <= _TRANSPORT:
            quarters = np.array_split(received - stamped, min(4, len(received)))
            drift = np.ptp([np.median(x) for x in quarters])
            times = received if drift > _TRANSPORT else stamped + delays[name]
            warnings[:] = [
                f"the stamps of '{name}' are {-delays[name]:+.3g} s from its times of receipt, "
                "so it is timed by the recorder's clock, as the other topics are"
            ]
        rows = _of_one_publisher(name, found[name], columns.publisher)
        times, ahead, values = times[rows], ahead[rows], np.asarray(found[name].values)[rows]
        # A new trajectory replaces what is left of the one before.
        sent = np.append(np.unique(times), np.inf)
        is_due = times + ahead < sent[np.searchsorted(sent, times, side="right")]
        return Signal(name, (times + ahead)[is_due], values[is_due])

    signals = {name: partial(read, name) for name in sorted(found, key=natural_order)}
    return Recording(layout, signals, warnings=warnings, contents=partial(_contents, path, layout))
