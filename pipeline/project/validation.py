"""Turn YAML into a checked config, or into a message that names each wrong key."""

import copy
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ..core.config import Config
from ..core.errors import UnderstudyError, did_you_mean

AUTO = "auto"
_ALTERNATIVE = re.compile(r"(constrained-)?(str|int|float)|.*\[.*")
C = TypeVar("C", bound=Config)


@lru_cache(maxsize=64)
def _parsed(text: bytes) -> Any:
    """Parsing is slow, and a run reads the same few files many times."""
    return YAML(typ="safe", pure=True).load(text)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = copy.deepcopy(_parsed(path.read_bytes()))
    except YAMLError as error:
        raise UnderstudyError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise UnderstudyError(f"{path}: expected lines of `key: value`")
    return content


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn {"a": {"b": 1}} into {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = overlay(base[key], value)
        elif value != AUTO or key not in base:
            merged[key] = value
    return merged


def _key(error: ErrorDetails) -> str:
    """Return the error's dotted key, without the names of union alternatives that pydantic adds."""
    return ".".join(str(x) for x in error["loc"] if not _ALTERNATIVE.fullmatch(str(x)))


def _describe(error: ErrorDetails, known: list[str]) -> str:
    key = _key(error)
    if error["type"] == "extra_forbidden":
        return f"{key}: unknown key{did_you_mean(key, known)}"
    cause = "Input should be a section of keys" if error["type"] == "model_type" else error["msg"]
    cause = cause.removeprefix("Input ").removeprefix("Value error, ")
    if error["type"] == "missing":
        return f"{key}: is missing"
    return f"{key}: {cause}, but is {error['input']!r}"


def validate(kind: type[C], source: Path, *layers: Mapping[str, Any]) -> C:
    """Lay each layer over the defaults. A later one wins, except where it says `auto`."""
    merged = defaults = kind().model_dump()
    for layer in layers:
        merged = overlay(merged, layer)
    try:
        return kind.model_validate(merged)
    except ValidationError as failure:
        known = [*defaults, *flatten(defaults)]
        # A union fails once for each alternative; the first says enough.
        first = {_key(error): error for error in reversed(failure.errors())}
        lines = (f"{source}: {_describe(error, known)}" for error in reversed(first.values()))
        raise UnderstudyError("\n".join(lines)) from None
