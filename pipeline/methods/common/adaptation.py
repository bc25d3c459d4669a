"""Defaults that follow from the data, which `validate` has not read.

It writes what each trait would change among the keys left at `auto`. `prepare` finds the traits.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.files import read_record
from ...project import layout
from ...project.validation import overlay


def adapted(settings: Mapping[str, Any], root: Path = Path()) -> dict[str, Any]:
    result = dict(settings)
    if adaptations := result.pop("adaptations", None):
        traits = read_record(root / layout.DATA_SUMMARY).get("traits", [])
        for trait, changes in adaptations.items():
            result = overlay(result, changes) if trait in traits else result
    return result
