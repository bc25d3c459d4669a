"""Rewrite docs/reference/parameters.md from the config types and their comments."""

import ast
import inspect
import json
import re
from functools import cache
from pathlib import Path
from typing import Literal, get_args, get_origin

from pipeline.core.config import Config
from pipeline.methods.common.config import LearningConfig
from pipeline.methods.online.config import OnlineConfig
from pipeline.methods.params import Params
from pipeline.methods.registry import methods
from pipeline.methods.teachers.config import TeacherParams
from pipeline.project.validation import flatten
from tests.projects import ROOT

PAGE = ROOT / "docs/reference/parameters.md"
# The online learners come first, since the other methods refer to their keys.
_IN_ORDER = sorted(methods(), key=lambda x: x.config is not OnlineConfig)
FILES = {str(x.params_file): x.config for x in _IN_ORDER if x.config is not Params}
FILES["stages/teachers/params.yaml"] = TeacherParams
INTRODUCTION = """# Parameters

Set a key in its params file, or for one command with `KEY=VALUE`. A wrong key, type or range is
reported before training starts.

The value `auto`, or a missing key, takes the value in the method's `presets.yaml` if that has one
for the task or the kind of run, and otherwise the default on this page. A run with aims has its own
sizes there. The run's MLflow row shows the values that were used.
"""
FINE_SETTINGS = """## Fine settings

You should seldom need these. Each line gives a section's defaults, and the file in `pipeline/`
whose comments explain them. `hidden` lists layer widths, and a network's `steps` are minibatches.
The other methods also read `task`, `seed`, `device`, `threads` and `system` from `params.yaml`.
"""
# These describe the user's problem, so each of their keys gets a row.
_EXPLAINED = ("system", "goal", "data", "check")


@cache
def comments(kind):
    """By field, the comment lines above it and the comment beside it."""
    lines, found = inspect.getsource(kind).splitlines(), {}
    for node in ast.parse("\n".join(lines)).body[0].body:
        if isinstance(node, ast.AnnAssign):
            first = node.lineno - 1
            while lines[first - 1].lstrip().startswith("#"):
                first -= 1
            words = re.findall(r"# (?!type:)(.*)", "\n".join(lines[first : node.end_lineno]))
            found[node.target.id] = " ".join(words)
    return found


def meaning(kind, name):
    owners = (x for x in kind.__mro__ if issubclass(x, Config))
    return next(filter(None, (comments(x).get(name) for x in owners)), "")


def text_of(value):
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def choices(config, name):
    """The other words that a key takes."""
    annotation = type(config).model_fields[name].annotation
    literals = [x for x in (annotation, *get_args(annotation)) if get_origin(x) is Literal]
    words = (x for literal in literals for x in get_args(literal) if isinstance(x, str))
    others = ", ".join(f"`{x}`" for x in words if x != getattr(config, name))
    return others and f" (or {others})"


def split(config, skipped=()):
    """The names of its plain keys, and its subsections by name."""
    names = [x for x in type(config).model_fields if x not in skipped]
    sections = {x: getattr(config, x) for x in names if isinstance(getattr(config, x), Config)}
    return [x for x in names if x not in sections], sections


def explained_rows(config, prefix):
    for name in split(config)[0]:
        default = f"`{text_of(getattr(config, name))}`{choices(config, name)}"
        yield f"| `{prefix}{name}` | {default} | {meaning(type(config), name)} |\n"


def setting(config, name):
    return f"`{name}={text_of(getattr(config, name))}`{choices(config, name)}"


def fine_lines(config, key, method, seen, skipped=()):
    """A section whose type has been listed before shows only how it differs."""
    defaults, title = flatten(config.model_dump()), f"**{key or 'Top level'}**"
    if type(config) in seen:
        place, first, usual = seen[type(config)]
        changes = ", ".join(f"`{k}={text_of(x)}`" for k, x in defaults.items() if x != usual[k])
        whose = f"`{first}`" + f" of {place}" * (place != method)
        yield f"- {title} is like {whose}{', but has ' * bool(changes)}{changes}.\n"
        return
    seen[type(config)] = method, key, defaults
    names, sections = split(config, skipped)
    source = Path(inspect.getfile(type(config))).relative_to(ROOT / "pipeline")
    if names:
        yield f"- {title} ({source}): {', '.join(setting(config, x) for x in names)}\n"
    for name, section in sections.items():
        yield from fine_lines(section, f"{key}.{name}".lstrip("."), method, seen)


def page():
    params, seen = Params(), {}
    explained = {f"{x}.": getattr(params, x) for x in _EXPLAINED}
    rows = [
        x for key, part in ({"": params} | explained).items() for x in explained_rows(part, key)
    ]
    parts = [INTRODUCTION, "| Key | Default | Meaning |\n| --- | --- | --- |\n" + "".join(rows)]
    fine = {key + k: x for key, part in explained.items() for k, x in split(part)[1].items()}
    fine |= split(params, _EXPLAINED)[1]
    lines = (x for key, part in fine.items() for x in fine_lines(part, key, "params.yaml", seen))
    parts += [FINE_SETTINGS, "### params.yaml\n", "".join(lines)]
    for file, kind in FILES.items():
        parts.append(f"### {file}\n")
        skipped = set()
        if issubclass(kind, LearningConfig) and kind is not OnlineConfig:
            skipped = set(LearningConfig.model_fields) - {"learners"}
            parts.append("It also takes the keys of stages/online for its learners.\n")
        parts.append("".join(fine_lines(kind(), "", Path(file).parent.as_posix(), seen, skipped)))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
