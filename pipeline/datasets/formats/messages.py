"""The messages in ROS bags and MCAP files, as nested dicts or objects."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import UnderstudyError

_TYPE_NAME = re.compile(r"\w+(/\w+)*", re.ASCII)
_IDL_HEADER = re.compile(r"^={80}\nIDL: .*\n", re.MULTILINE)
Message = tuple[str, int, Any]  # its topic, its time of receipt in nanoseconds, and its content


@dataclass(frozen=True)
class Recording:
    topics: dict[str, str]  # with their types
    messages: Callable[[Collection[str]], Iterator[Message]]  # of some topics


@cache
def _decoder(encoding: str, kind: str, definition: str, is_idl: bool) -> Callable[[bytes], Any]:
    if encoding == "json":
        return json.loads
    if encoding not in ("ros1", "cdr"):
        raise UnderstudyError(f"{kind} is encoded as {encoding}; ROS 1, ROS 2 and JSON can be read")
    from rosbags import typesys  # Most data needs none of these slow imports.

    kind = kind if "/msg/" in kind else "/msg/".join(kind.rsplit("/", 1))
    # ROS 2 bags from before Iron hold no definitions.
    store = typesys.get_typestore(typesys.Stores.EMPTY if definition else typesys.Stores.LATEST)
    types: dict[str, Any] = {}
    for text in filter(str.strip, _IDL_HEADER.split(definition)):
        types |= (
            typesys.get_types_from_idl(text) if is_idl else typesys.get_types_from_msg(text, kind)
        )
    # rosbags writes Python from these names, so nothing but names may reach it.
    if not all(map(_TYPE_NAME.fullmatch, [kind, *types])):
        raise UnderstudyError(f"{kind[:60]!r} is not the name of a message type")
    store.register(types)
    if kind not in store.types:
        raise UnderstudyError(
            f"it does not define {kind}. `ros2 bag convert` to MCAP adds the definitions"
        )
    decode = store.deserialize_ros1 if encoding == "ros1" else store.deserialize_cdr
    return lambda data: decode(data, kind)


@contextmanager
def _bag(path: Path, version: int) -> Iterator[Recording]:
    from rosbags import rosbag1, rosbag2

    with (rosbag1 if version == 1 else rosbag2).Reader(path) as reader:

        def messages(topics: Collection[str]) -> Iterator[Message]:
            chosen = [x for x in reader.connections if x.topic in topics]
            for source, time, data in reader.messages(chosen):
                schema = source.msgtype, source.msgdef.data, source.msgdef.format.name == "IDL"
                yield source.topic, time, _decoder("ros1" if version == 1 else "cdr", *schema)(data)

        yield Recording({x.topic: x.msgtype for x in reader.connections if x.msgcount}, messages)


@contextmanager
def _mcap(path: Path) -> Iterator[Recording]:
    from mcap.reader import make_reader

    def records(topics: Collection[str] | None) -> Iterator[Any]:
        with path.open("rb") as file:
            yield from make_reader(file).iter_messages(topics, log_time_order=False)

    def messages(topics: Collection[str]) -> Iterator[Message]:
        for schema, channel, message in records(list(topics)):
            kind, text = (schema.name, schema.data) if schema else (channel.topic, b"")
            is_idl = bool(schema) and schema.encoding == "ros2idl"
            decode = _decoder(channel.message_encoding, kind, text.decode(errors="replace"), is_idl)
            yield channel.topic, message.log_time, decode(message.data)

    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    if summary and summary.channels:
        pairs = [(summary.schemas.get(x.schema_id), x) for x in summary.channels.values()]
    else:
        pairs = list({x.id: (schema, x) for schema, x, _ in records(None)}.values())
    yield Recording({x.topic: schema.name if schema else "" for schema, x in pairs}, messages)


@contextmanager
def open_recording(path: Path, layout: str) -> Iterator[Recording]:
    """`layout` is ros1, ros2 or mcap."""
    try:
        with _mcap(path) if layout == "mcap" else _bag(path, int(layout[-1])) as recording:
            yield recording
    except Exception as error:  # These libraries' errors share no base.
        if not type(error).__module__.startswith(
            ("rosbags", "mcap", "struct", "apsw", "zstandard")
        ):
            raise
        repair = "mcap recover" if layout == "mcap" else "reindexing"
        raise UnderstudyError(
            f"the file is truncated or damaged ({str(error)[:200] or type(error).__name__}). "
            f"If its recorder was killed, {repair} may repair it"
        ) from None
