"""Defaults that follow from the data, which `validate` has not read.

It writes what each trait would change among the keys left at `auto`. `prepare` finds the traits,
and the sizes that some of those values name.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import read_record
from ...project import layout
from ...project.validation import overlay


def _filled_in(value: Any, sizes: Mapping[str, Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _filled_in(x, sizes) for key, x in value.items()}
    return sizes.get(value, value) if isinstance(value, str) else value


def adapted(settings: Mapping[str, Any], root: Path = Path()) -> dict[str, Any]:
    result = dict(settings)
    if adaptations := result.pop("adaptations", None):
        found = read_record(root / layout.DATA_SUMMARY)
        for trait, changes in adaptations.items():
            if trait in found.get("traits", []):
                result = overlay(result, _filled_in(changes, found.get("sizes", {})))
    return result
