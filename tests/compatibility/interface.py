"""What programs may rely on in the code that is on the import path, as plain values.

It imports nothing of the project at the top, so that it can describe any release.
"""

import ast
import importlib
import inspect
from pathlib import Path

import typer.main
from ruamel.yaml import YAML

PACKAGES = ("pipeline", "stages")
CONFIGS = {
    "params.yaml": "pipeline.runtime.params:Params",
    "stages/online/params.yaml": "pipeline.methods.online_config:OnlineConfig",
    "stages/gail/params.yaml": "pipeline.methods.gail_config:GAILConfig",
    "stages/observation/params.yaml": "pipeline.methods.observation_config:ObservationConfig",
    "stages/preferences/params.yaml": "pipeline.methods.preferences_config:PreferencesConfig",
    "stages/mbpo/params.yaml": "pipeline.methods.model_based_config:MBPOConfig",
    "stages/mopo/params.yaml": "pipeline.methods.model_based_config:MOPOConfig",
    "stages/planning/params.yaml": "pipeline.methods.life_config:LifeConfig",
    "stages/impala/params.yaml": "pipeline.methods.impala_config:ImpalaConfig",
    "stages/teachers/params.yaml": "pipeline.methods.teacher_config:TeacherParams",
}


def find(reference):
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def parameters(value):
    """As `name`, `name=` if it has a default, `*name`, `**name`, or `;name` if by keyword only."""
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": ";"}
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return " ".join(
        marks.get(x.kind.name, "") + x.name + "=" * (x.default is not x.empty) for x in found
    )


def members(kind):
    """The public attributes that the project's own classes give it, on instances too."""
    names = set()
    for owner in (x for x in kind.__mro__ if x.__module__.startswith(PACKAGES)):
        names |= {*vars(owner), *vars(owner).get("__annotations__", ())}
        for node in ast.walk(ast.parse(inspect.getsource(owner))):
            is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_set and getattr(node.value, "id", None) == "self":
                names.add(node.attr)
    return sorted(x for x in names if not x.startswith("_"))


def _defined(module):
    names = set(vars(module).get("__all__", ()))
    for node in ast.parse(Path(module.__file__).read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.ImportFrom):
            names |= {x.name for x in node.names if x.asname == x.name}
        elif isinstance(node, ast.Assign | ast.AnnAssign) and "TypeVar" not in ast.dump(node):
            stored = (x for x in ast.walk(node) if isinstance(getattr(x, "ctx", 0), ast.Store))
            names |= {x.id for x in stored if isinstance(x, ast.Name)}
    return sorted(x for x in names if not x.startswith("_") and x in dir(module))


def _describe(value):
    if inspect.isclass(value) and value.__module__.startswith(PACKAGES):
        found = {name: getattr(value, name, None) for name in members(value)}
        return {"": parameters(value)} | {
            name: parameters(x) if inspect.isroutine(x) else None for name, x in found.items()
        }
    return parameters(value) if inspect.isfunction(value) else None


def python_names():
    files = sorted(file for package in PACKAGES for file in Path(package).rglob("*.py"))
    modules = (".".join(x.with_suffix("").parts).removesuffix(".__init__") for x in files)
    return {
        module.__name__: {name: _describe(getattr(module, name)) for name in _defined(module)}
        for module in map(importlib.import_module, modules)
    }


def commands():
    found = typer.main.get_command(find("pipeline.cli.__main__:app")).commands
    return {name: [flag for x in found[name].params for flag in x.opts] for name in found}


def params_keys():
    flatten = find("pipeline.runtime.validation:flatten")
    return {file: list(flatten(find(x)().model_dump())) for file, x in CONFIGS.items()}


def stages():
    """By pipeline and name, each stage's command and outputs."""
    found = {}
    for file in [Path("dvc.yaml"), *sorted(Path().glob("stages/*/dvc.yaml"))]:
        for name, stage in YAML(typ="safe").load(file)["stages"].items():
            body = stage.get("do", stage)
            entries = (x for kind in ("outs", "metrics", "plots") for x in body.get(kind, ()))
            outputs = [x if isinstance(x, str) else next(iter(x)) for x in entries]
            found.setdefault(str(file), {})[name] = {"cmd": body["cmd"], "outs": outputs}
    return found


def interface():
    return {
        "python": python_names(),
        "commands": commands(),
        "params": params_keys(),
        "stages": stages(),
    }
