"""Rewrite docs/reference/parameters.md from the config types and their comments."""

import ast
import inspect
import json
import re
import types
from functools import cache
from typing import Annotated, Literal, Union, get_args, get_origin

from pipeline.core.config import Config
from pipeline.methods.common.checks import unread_sections
from pipeline.methods.common.config import LearningConfig
from pipeline.methods.online.config import OnlineConfig
from pipeline.methods.params import Params
from pipeline.methods.registry import methods
from pipeline.methods.teachers.config import TeacherParams
from pipeline.project.validation import flatten
from tests.projects import ROOT

PAGE = ROOT / "docs/reference/parameters.md"
# The online learners come second, since the other methods refer to their keys.
_IN_ORDER = sorted(methods(), key=lambda x: x.config not in (Params, OnlineConfig))
FILES = {str(x.params_file): x.config for x in _IN_ORDER}
FILES["stages/teachers/params.yaml"] = TeacherParams
INTRODUCTION = """# Parameters

This page lists every key, by file. Set one in its file, or for one command with `KEY=VALUE`.
A wrong key, type or range is reported before training starts.

In every section, `hidden` lists layer widths, `anneal` decays the learning rate, and a network's
`steps` are minibatches. A policy's noise is in units where actions span -1 to 1.

## Where a value comes from

The first of these that gives a value wins:

1. `KEY=VALUE` in the command, or else the params file, unless it says `auto` or lacks the key.
2. A `trait` of the run in `pipeline/methods/milo/presets.yaml`. A run with aims takes the values
   under `has_aims` there, and a gait that can fall trains under more noise.
3. The `preset` (`default` or `original`) in that file.
4. The task's preset in that file, which changes only sizes and budgets.
5. The default below.

Other methods take `task`, `seed`, `device`, `threads` and `system` from `params.yaml`, and the rest
from their own file. Their presets, by learner and task, are the `presets.yaml` files in
`pipeline/methods/common/` and in the method's folder.

`./run dvc repro validate` writes all values, before traits, to `data/settings/all.json`. The MLflow
row has the values that were used.
"""
_WORDS = {int: "integer", float: "number", bool: "boolean", str: "text", type(None): "null"}
_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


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


def values(annotation, notes=()):
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return values(
            parts[0], [*(y for x in parts[1:] for y in getattr(x, "metadata", [x])), *notes]
        )
    if origin in (Union, types.UnionType):
        # A value or a list of such values names their type once.
        alternatives = " or ".join(dict.fromkeys(map(values, parts)))
        return re.sub(r"^(.+) or list of \(\1\)", r"\1 or list", alternatives)
    if origin is Literal:
        return ", ".join(f"`{x}`" for x in parts)
    if origin is list:
        return f"list of ({values(parts[0])})"
    if annotation not in _WORDS:
        return "mapping"
    # The later of two bounds on one side is the tighter.
    bounds = {k[0]: (k, getattr(x, k)) for x in notes for k in _SIGNS if hasattr(x, k)}
    bounds = {k: x for k, x in bounds.values() if x != 10**9}
    shown = ", ".join(f"{_SIGNS[k]}{x:,}" for k, x in bounds.items())
    if bounds.keys() == {"ge", "le"}:
        shown = f"{bounds['ge']:,}…{bounds['le']:,}"
    return f"{_WORDS[annotation]} {shown}".strip()


def rows(config, prefix, file, seen, skipped=()):
    for name, field in type(config).model_fields.items():
        key, default, text = prefix + name, getattr(config, name), meaning(type(config), name)
        if name in skipped:
            continue
        if not isinstance(default, Config):
            kinds = values(field.annotation, field.metadata)
            yield f"`{key}`", f"`{json.dumps(default)}`", kinds, text
        elif type(default) not in seen:
            seen[type(default)] = file, key, flatten(default.model_dump())
            yield from rows(default, f"{key}.", file, seen)
        else:
            place, first, usual = seen[type(default)]
            own = flatten(default.model_dump()).items()
            changes = ", ".join(f"`{k}: {json.dumps(x)}`" for k, x in own if x != usual[k])
            where = "" if place == file else f" of [{place}](#{re.sub('[./]', '', place)})"
            yield f"`{key}.*`", changes or "The same", f"As `{first}.*`{where}", text


def page():
    parts, seen = [INTRODUCTION], {}
    for file, kind in FILES.items():
        parts.append(f"## {file}\n")
        skipped = set()
        if issubclass(kind, LearningConfig) and kind is not OnlineConfig:
            unread = sorted(unread_sections(kind) | {"sac", "grades"} - set(kind.model_fields))
            skipped = set(LearningConfig.model_fields) - {"learners"}
            but = ", ".join(f"`{x}`" for x in unread)
            parts.append(f"[The online keys](#stagesonlineparamsyaml) also apply, except {but}.\n")
        table = [("Key", "Default", "Values", "Meaning"), ("---",) * 4]
        table += rows(kind(), "", file, seen, skipped)
        parts.append("".join(f"| {' | '.join(row)} |\n" for row in table))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
