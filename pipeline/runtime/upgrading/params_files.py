"""Change a params file line by line, so that the user's comments and layout stay as they are."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node

from ...project.validation import AUTO

Key = tuple[str, ...]
_COMMENT = re.compile(r"(?<=\s)#.*|$")


def load(text: str) -> Any:
    return YAML(typ="safe", pure=True).load(text)


def _dump(value: object, flow: bool = True) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = flow, 10**6
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(value, stream)
    return stream.getvalue()


def _key_line(name: object, value: object) -> str:
    return _dump({name: value}).strip()[1:-1]


@dataclass
class _Entry:
    """This holds the text of one key. A section's entry does not include the keys inside it."""

    above: list[str] = field(default_factory=list)  # These are comments and blank lines.
    indent: int = 0
    code: str = ""  # This is the first line, without its indentation and comment.
    comment: str = ""
    comment_column: int = 0
    below: list[str] = field(default_factory=list)  # A value of several lines goes on here.
    is_section: bool = False


def _is_section(key: Node, value: Node) -> bool:
    is_alias = value.start_mark.index < key.start_mark.index
    return isinstance(value, MappingNode) and not value.flow_style and not is_alias


def _key_nodes(section: Node, parent: Key = ()) -> Iterator[tuple[Key, Node, Node]]:
    for key, value in section.value:
        yield (*parent, key.value), key, value
        if _is_section(key, value):
            yield from _key_nodes(value, (*parent, key.value))


class _Document:
    def __init__(self, text: str):
        lines, root = text.splitlines(), YAML(typ="safe", pure=True).compose(text + "\n")
        nodes = list(_key_nodes(root)) if root and not root.flow_style else []
        starts = [*(key.start_mark.line for _, key, _ in nodes), len(lines)]
        self.values, self.header = load(text) or {}, lines[: starts[0]] if nodes else []
        self.entries: dict[Key, _Entry] = {}
        above: list[str] = []
        for (name, key, value), (start, end) in zip(nodes, pairwise(starts), strict=True):
            last = max(x for x in range(start, end) if lines[x].strip()[:1] not in ("", "#"))
            code_end = value.end_mark if value.end_mark.line == start else key.end_mark
            comment = next(_COMMENT.finditer(lines[start], code_end.column))
            self.entries[name] = _Entry(
                above=above,
                indent=key.start_mark.column,
                code=lines[start][: comment.start()].strip(),
                comment=comment[0],
                comment_column=comment.start(),
                below=lines[start + 1 : last + 1],
                is_section=_is_section(key, value),
            )
            above = lines[last + 1 : end]
        self.footer = above

    def names_in(self, section: Key) -> list[str]:
        return [key[-1] for key in self.entries if key[:-1] == section]


def merged_lines(old: Sequence[str], users: Sequence[str], new: Sequence[str]) -> list[str]:
    """Return our new lines, followed by those that the user added to our old ones."""
    return [*new, *(line for line in users if line not in old and line not in new)]


@dataclass(frozen=True)
class _Rewriter:
    """This writes values in the user's layout. Our comments are renewed, and theirs are kept."""

    old: _Document
    users: _Document
    new: _Document

    def text(self, values: Mapping[Any, Any]) -> str:
        lines = [
            *merged_lines(self.old.header, self.users.header, self.new.header),
            *self._section((), values, self.users.values, indent=0),
            *merged_lines(self.old.footer, self.users.footer, self.new.footer),
        ]
        text = "".join(f"{line}\n" for line in lines)
        with suppress(YAMLError):
            if load(text) == values:
                return text
        # A changed anchor can change other keys. Then the values matter more than the layout.
        comments = (f"# {line}\n" for line in lines)
        return f"{_dump(values, flow=False)}\n# The earlier layout:\n{''.join(comments)}"

    def _section(
        self, section: Key, values: Mapping[Any, Any], had: Mapping[Any, Any], indent: int
    ) -> Iterator[str]:
        names = {str(name): name for name in (*had, *values)}
        if order := self.users.names_in(section):
            indent = self.users.entries[*section, order[0]].indent
        place = 0
        for name in dict.fromkeys([*self.new.names_in(section), *names]):
            if name in names and name not in order:
                order.insert(place, name)
            place = order.index(name) + 1 if name in order else place
        for name in order:
            yield from self._key((*section, name), names.get(name, name), values, had, indent)

    def _key(
        self, key: Key, name: Any, values: Mapping[Any, Any], had: Mapping[Any, Any], indent: int
    ) -> Iterator[str]:
        old, new = self.old.entries.get(key, _Entry()), self.new.entries.get(key, _Entry())
        users, margin = self.users.entries.get(key, new), " " * indent
        remark = new if users.comment == old.comment else users
        value, before = values.get(name), had.get(name)

        def first_line(code: str) -> str:
            return f"{(margin + code).ljust(remark.comment_column - 1)} {remark.comment}".rstrip()

        yield from merged_lines(old.above, users.above, new.above)
        if name not in values:
            inside = self._section(key, before, before, indent + 2) if users.is_section else ()  # type: ignore[arg-type]
            for line in (first_line(users.code or _key_line(name, before)), *users.below, *inside):
                yield f"{margin}# {line.removeprefix(margin)}".rstrip()
        elif users.is_section and isinstance(value, dict):
            yield first_line(users.code if value else f"{users.code} {{}}")
            before = before if isinstance(before, dict) else {}
            yield from self._section(key, value, before, indent + 2)
        elif key in self.users.entries and value == before:
            yield from (first_line(users.code), *users.below)
        else:
            if isinstance(before, dict) and _lacks_keys(value, before):
                yield f"{margin}# {_key_line(name, before)}"
            yield from (f"{margin}{x[0]}" for x in map(_COMMENT.search, users.below) if x and x[0])
            yield first_line(_key_line(name, value))


def _lacks_keys(value: object, before: Mapping[Any, Any]) -> bool:
    return not isinstance(value, dict) or any(
        name not in value or (isinstance(x, dict) and _lacks_keys(value[name], x))
        for name, x in before.items()
    )


def _with_new_defaults(
    old: Mapping[Any, Any], users: Mapping[Any, Any], new: Mapping[Any, Any]
) -> dict[Any, Any]:
    values = dict(users) | {name: x for name, x in new.items() if name not in (*old, *users)}
    for name in users.keys() & old.keys():
        # A key that the new file does not list becomes `auto`, which leaves it to the code.
        sections = old[name], users[name], new.get(name, {})
        if all(isinstance(x, dict) for x in sections):
            values[name] = _with_new_defaults(*sections)
        elif users[name] == old[name]:
            values[name] = new.get(name, AUTO)
    return values


def merged_params(old: str, users: str, new: str) -> str:
    """Add our new keys to the user's file, and our new value wherever they kept the old default."""
    documents = _Document(old), _Document(users), _Document(new)
    values = _with_new_defaults(*(x.values for x in documents))
    # DVC stops if a top-level key that dvc.yaml names is missing.
    return _Rewriter(*documents).text(documents[2].values | values)


def with_keys_commented_out(text: str, keys: Iterable[Sequence[str]]) -> str:
    def without(section: Mapping[Any, Any], parent: Key) -> dict[Any, Any]:
        return {
            name: without(x, key) if isinstance(x, dict) else x
            for name, x in section.items()
            if (key := (*parent, str(name))) not in removed
        }

    removed, users = set(map(tuple, keys)), _Document(text)
    return _Rewriter(_Document(""), users, _Document("")).text(without(users.values, ()))
