"""Defaults that follow from the data, which `validate` has not read.

It writes what each trait would change among the keys left at `auto`. `prepare` finds the traits.
"""

from collections.abc import Mapping
from typing import Any

from ..core.files import read_record
from . import layout
from .validation import overlay


def adapted(settings: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(settings)
    if adaptations := result.pop("adaptations", None):
        traits = read_record(layout.DATA_SUMMARY).get("traits", [])
        for trait, changes in adaptations.items():
            result = overlay(result, changes) if trait in traits else result
    return result
