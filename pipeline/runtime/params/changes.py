"""KEY=VALUE changes, and the params file that each belongs to."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ...core.errors import UnderstudyError, did_you_mean
from ...envs.config import preset_named
from ...methods.params import Params
from ...methods.spec import Method
from ...project import layout
from ...project.validation import flatten
from .resolver import Files


def parse_values(settings: Sequence[str]) -> dict[str, list[Any]]:
    """Parse `a.b=1,2` as {"a.b": [1, 2]}. Values are YAML, so `[64,64],[128]` is two lists."""
    grid: dict[str, list[Any]] = {}
    for setting in settings:
        key, _, text = setting.lstrip("+").partition("=")
        try:
            values = YAML(typ="safe", pure=True).load(f"[{text}]")
        except YAMLError:
            values = None
        if not re.fullmatch(r"\w+(\.\w+)*", key) or not values:
            raise UnderstudyError(f"{setting}: expected KEY=VALUE or KEY=VALUE,VALUE,...")
        if key in grid:
            raise UnderstudyError(f"{key} is given twice; list its values once, with commas")
        grid[key] = [value for place, value in enumerate(values) if value not in values[:place]]
    return grid


def _with(params: Any, key: str, value: Any) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    section = params if isinstance(params, Mapping) else {}
    return {**section, first: _with(section.get(first), rest, value) if rest else value}


def file_of(method: Method, key: str) -> Path:
    def is_below(sections: Iterable[str]) -> bool:
        return any(f"{key}.".startswith(f"{section}.") for section in sections)

    if key == "learners" and method.learners:
        raise UnderstudyError(
            f"learners: name one as the method, such as {method.name}-{method.learners[0]}"
        )
    if is_below(method.config.model_fields):
        return method.params_file
    if is_below(method.reads):
        return layout.PARAMS
    if key in (shared := flatten(Params().model_dump())):
        raise UnderstudyError(
            f"{key}: {method.name} does not read it; `understudy methods` says what each needs"
        )
    known = [
        *flatten(method.config().model_dump()),
        *(x for x in shared if x.startswith(method.reads)),
    ]
    # A key that lacks its section is nearer to the whole key than its spelling suggests.
    whole = [x for x in known if x.endswith(f".{key}")]
    hint = f"; did you mean {' or '.join(whole[:6])}?" if whole else did_you_mean(key, known)
    raise UnderstudyError(f"{key}: unknown key of {method.name}{hint}")


def by_file(method: Method, learner: str, changes: Mapping[str, Any]) -> dict[Path, dict[str, Any]]:
    routed: dict[Path, dict[str, Any]] = {
        method.params_file: {"learners": [learner]} if learner else {}
    }
    for key, value in changes.items():
        routed.setdefault(file_of(method, key), {})[key] = value
    return routed


def changed(files: Files, changes: Files) -> Files:
    result = dict(files)
    for path, own in changes.items():
        for key, value in own.items():
            result[path] = _with(result[path], key, value)
    return result


def data_changes(method: Method, logs: Any, expert: Any, task: str | None) -> dict[str, Any]:
    """Turn --logs, --expert and --task into changes. Own data turns off the task in the params."""
    changes: dict[str, Any] = {"task": task, "data.offline": logs, "data.expert": expert}
    changes = {key: value for key, value in changes.items() if value is not None}
    if "logs" in method.needs and changes and task is None:
        changes["task"] = None
    # The main pipeline's stages want an expert, and only a preset has one to score against.
    is_spare = "logs" in method.needs and "expert" not in method.needs
    if is_spare and logs is not None and not preset_named(task):
        changes.setdefault("data.expert", logs)
    return changes
