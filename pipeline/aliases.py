"""An import hook that keeps the names of earlier releases working, by the table in aliases.toml."""

import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce, wraps
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_SCRIPTS = {f"stages.{x}.{y}" for x, names in _TABLE["scripts"].items() for y in names.split()}


def _import(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")


def _key(module: str) -> str:
    return module.removeprefix(f"{__package__}.")


def _namespaces(key: str) -> Iterator[dict[str, Any]]:
    """Where a released module's names are now, in the order of the search."""
    places = _TABLE["modules"].get(key, "").split()
    for old, _, target in (x.partition("=") for x in places if "=" in x):
        module, _, new = target.partition(":")
        yield {old: getattr(_import(module), new)}
    if key in _SCRIPTS:
        yield _import("released").script_names(key)
    yield from (vars(_import(module)) for module in places if "=" not in module)


def _look_up(key: str, name: str) -> Any:
    if name == "__all__":
        return [x for names in _namespaces(key) for x in names if not x.startswith("_")]
    for names in () if name.startswith("_") else _namespaces(key):
        if name in names:
            return names[name]
    raise AttributeError(f"module {key!r} has no attribute {name!r}")


def _taking(old_keywords: dict[str, str], function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def renamed(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **{old_keywords.get(k, k): x for k, x in keywords.items()})

    vars(renamed)["old_keywords"] = old_keywords
    return renamed


class _Attribute:
    def __init__(self, kind: Any, old: str, new: str):
        def on_subclass(subclass: Any, /, **keywords: Any) -> None:
            super(kind, subclass).__init_subclass__(**keywords)
            if old in vars(subclass):
                setattr(subclass, new, vars(subclass)[old])

        self._new, kind.__init_subclass__ = new, classmethod(on_subclass)

    def __get__(self, instance: object, kind: type) -> Any:
        return getattr(kind if instance is None else instance, self._new)

    def __set__(self, instance: object, value: object) -> None:
        setattr(instance, self._new, value)


class _CurrentModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        key, names = _key(self.name), vars(module)
        names |= {old: names[new] for old, new in _TABLE["names"].items() if new in names}
        if key in _TABLE["modules"]:
            names["__getattr__"] = partial(_look_up, key)
        for place, renames in (_TABLE["keywords"] | _TABLE["attributes"]).items():
            if not place.startswith(f"{key}:"):
                continue
            *path, name = place.partition(":")[2].split(".")
            found = getattr(owner := reduce(getattr, path, module), name)
            if place in _TABLE["keywords"]:
                setattr(owner, name, _taking(renames, found))
            else:
                for old, new in renames.items():
                    setattr(found, old, _Attribute(found, old, new))


class _MovedModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        first, *rest = _TABLE["modules"].get(key := _key(module.__name__), "=").split()
        if key not in _SCRIPTS and "=" not in "".join([first, *rest]):
            # The very same module, so that a value which is set on one holds for the other.
            old_name, module = module.__name__, _import(first)
            sys.modules[old_name] = module
            if not rest:
                return
        vars(module)["__getattr__"] = partial(_look_up, key)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        source = f"from {__package__}.released import run_script; run_script({name!r})"
        return compile(source if name in _SCRIPTS else "", name, "exec")


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        is_script = __package__ == "pipeline" and name.startswith("stages.")
        if not is_script and not name.startswith(f"{__package__}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _CurrentModule(name, spec.loader.path)
        elif _key(name) in _TABLE["modules"] or name in _SCRIPTS:
            return ModuleSpec(name, _MovedModule(), origin=name)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
