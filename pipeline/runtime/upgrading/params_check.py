"""Ask a project's config classes about its params files, and print their answer as JSON.

It runs in the upgraded project, since only that copy of the code has the user's own methods.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core.config import Config
from ...core.errors import UnderstudyError
from ...methods.registry import find_method
from ...methods.teachers.config import TeacherParams
from ...project import layout
from ...project.validation import overlay, read_yaml, validate
from ..params.resolver import apply_presets

_METHODS = Path(__file__).parents[2] / "methods"


def _take_unknown_keys(kind: type[Config], given: dict[str, Any]) -> Iterator[list[str]]:
    """Remove from `given` each key that the class forbids, and yield it."""
    try:
        kind.model_validate(overlay(kind().model_dump(), given))
    except ValidationError as failure:
        for error in failure.errors():
            *parents, name = error["loc"] or [""]
            section: Any = given
            for parent in parents:
                section = section.get(parent) if isinstance(section, Mapping) else None
            if error["type"] == "extra_forbidden" and isinstance(section, dict):
                del section[name]
                yield [str(part) for part in error["loc"]]


def _check(name: str, unknown: dict[str, list[list[str]]]) -> None:
    if name == "teachers":  # It is no method, and its file has a section for each task.
        for task, given in read_yaml(path := layout.params_of(name)).items():
            keys = _take_unknown_keys(TeacherParams, json.loads(json.dumps(given)))
            unknown.setdefault(str(path), []).extend([task, *key] for key in keys)
        return
    method, learner = find_method(name)
    given = read_yaml(path := method.params_file)
    unknown[str(path)] = list(_take_unknown_keys(method.config, given))
    validate(method.config, path, given)
    if method.learners:
        apply_presets(method, learner, None, given, path)


def main() -> None:
    unknown: dict[str, list[list[str]]] = {}
    faults = []
    for name in sorted(["teachers", *(x.parent.name for x in _METHODS.glob("*/spec.py"))]):
        try:
            _check(name, unknown)
        except UnderstudyError as error:
            faults += str(error).splitlines()
        except Exception as error:  # The user's own code can fail in any way.
            faults.append(f"pipeline/methods/{name}: {type(error).__name__}: {error}")
    print("\n" + json.dumps({"unknown": unknown, "faults": faults}))


if __name__ == "__main__":
    main()
