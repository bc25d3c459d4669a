"""The messages in ROS bags and MCAP files, as nested dicts or objects."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from ....core.errors import UnderstudyError

_TYPE_NAME = re.compile(r"\w+(/\w+)*", re.ASCII)
_IDL_HEADER = re.compile(r"^={80}\nIDL: .*\n", re.MULTILINE)
# A message is its topic, its time of receipt in nanoseconds, its sender if known, and its content.
Message = tuple[str, int, str, Any]
# Bags without definitions are from before Iron, and a few types have changed since.
_RELEASES = ("ROS2_HUMBLE", "ROS2_FOXY", "LATEST")
_LIBRARIES = ("rosbags", "mcap", "struct", "apsw", "zstandard", "google")


@dataclass(frozen=True)
class Messages:
    topics: dict[str, str]  # It gives each topic's type.
    # It yields the messages of the given topics.
    read: Callable[[Collection[str]], Iterator[Message]]


def _plain(value: Any) -> Any:
    """Turn a Protobuf message into dicts and lists. Zero fields are not sent, but they count."""
    if hasattr(value, "DESCRIPTOR"):
        fields = (
            x for x in value.DESCRIPTOR.fields if not x.has_presence or value.HasField(x.name)
        )
        return {x.name: _plain(getattr(value, x.name)) for x in fields}
    if isinstance(value, Mapping):
        return {key: _plain(x) for key, x in value.items()}
    return value if isinstance(value, int | float | str | bytes) else list(map(_plain, value))


@cache
def _store(release: str) -> Any:
    from rosbags import typesys  # Most data needs none of these slow imports.

    return typesys.get_typestore(typesys.Stores[release])


def _by_any_release(kind: str, data: bytes) -> Any:
    from rosbags.serde import SerdeError

    for store in (x for x in map(_store, _RELEASES) if kind in x.types):
        with suppress(SerdeError):
            return store.deserialize_cdr(data, kind)
    raise UnderstudyError(
        f"it does not define {kind}. `ros2 bag convert` to MCAP adds the definitions"
    )


@cache
def _decoder(encoding: str, kind: str, definition: str, is_idl: bool) -> Callable[[bytes], Any]:
    if encoding == "json":
        return json.loads
    if encoding not in ("ros1", "cdr"):
        raise UnderstudyError(f"{kind} is in {encoding}; ROS, Protobuf and JSON can be read")
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    kind = kind if "/msg/" in kind else "/msg/".join(kind.rsplit("/", 1))
    types: dict[str, Any] = {}
    for text in filter(str.strip, _IDL_HEADER.split(definition)):
        types |= get_types_from_idl(text) if is_idl else get_types_from_msg(text, kind)
    # rosbags writes Python from these names, so nothing but names may reach it.
    if not all(map(_TYPE_NAME.fullmatch, [kind, *types])):
        raise UnderstudyError(f"{kind[:60]!r} is not the name of a message type")
    if kind not in types:
        return partial(_by_any_release, kind)
    store = get_typestore(Stores.EMPTY)
    # Humble's MCAP recorder leaves out some of the types that a message is made of.
    store.register((_store(_RELEASES[0]).fielddefs if encoding == "cdr" else {}) | types)
    decode = store.deserialize_ros1 if encoding == "ros1" else store.deserialize_cdr
    return lambda data: decode(data, kind)


@contextmanager
def _bag(path: Path, version: int) -> Iterator[Messages]:
    from rosbags import rosbag1, rosbag2

    with (rosbag1 if version == 1 else rosbag2).Reader(path) as reader:

        def messages(topics: Collection[str]) -> Iterator[Message]:
            chosen = [x for x in reader.connections if x.topic in topics]
            for source, time, data in reader.messages(chosen):
                schema = source.msgtype, source.msgdef.data, source.msgdef.format.name == "IDL"
                message = _decoder("ros1" if version == 1 else "cdr", *schema)(data)
                yield source.topic, time, getattr(source.ext, "callerid", None) or "", message

        yield Messages({x.topic: x.msgtype for x in reader.connections if x.msgcount}, messages)


@contextmanager
def _mcap(path: Path) -> Iterator[Messages]:
    from mcap.reader import make_reader
    from mcap_protobuf.decoder import DecoderFactory

    protobuf = DecoderFactory()

    def records(topics: Collection[str] | None) -> Iterator[Any]:
        with path.open("rb") as file:
            yield from make_reader(file).iter_messages(topics, log_time_order=False)

    def messages(topics: Collection[str]) -> Iterator[Message]:
        for schema, channel, message in records(list(topics)):
            if decode := protobuf.decoder_for(channel.message_encoding, schema):
                content = _plain(decode(message.data))
            else:
                kind, text = (schema.name, schema.data) if schema else (channel.topic, b"")
                is_idl = bool(schema) and schema.encoding == "ros2idl"
                about = channel.message_encoding, kind, text.decode(errors="replace"), is_idl
                content = _decoder(*about)(message.data)
            yield channel.topic, message.log_time, channel.metadata.get("callerid", ""), content

    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    if summary and summary.channels:
        pairs = [(summary.schemas.get(x.schema_id), x) for x in summary.channels.values()]
    else:
        pairs = list({x.id: (schema, x) for schema, x, _ in records(None)}.values())
    yield Messages({x.topic: schema.name if schema else "" for schema, x in pairs}, messages)


@contextmanager
def open_messages(path: Path, layout: str) -> Iterator[Messages]:
    """Open a file whose `layout` is ros1, ros2 or mcap."""
    try:
        with _mcap(path) if layout == "mcap" else _bag(path, int(layout[-1])) as recording:
            yield recording
    except Exception as error:  # These libraries' errors share no base.
        if not type(error).__module__.startswith(_LIBRARIES):
            raise
        repair = "mcap recover" if layout == "mcap" else "reindexing"
        raise UnderstudyError(
            f"the file is truncated or damaged ({str(error)[:200] or type(error).__name__}). "
            f"If its recorder was killed, {repair} may repair it"
        ) from None
