"""The methods: every folder here that has a spec.py, which defines `METHOD`."""

import importlib
from collections.abc import Container
from pathlib import Path

from ..core.errors import UnderstudyError, did_you_mean
from .spec import Method

DEFAULT = "milo"


def _names() -> list[str]:
    found = (spec.parent.name for spec in Path(__file__).parent.glob("*/spec.py"))
    return sorted(found, key=lambda name: (name != DEFAULT, name))


def _load(name: str) -> Method:
    method: Method = importlib.import_module(f"{__package__}.{name}.spec").METHOD
    return method


def methods() -> list[Method]:
    return [_load(name) for name in _names()]


def find_method(name: str = DEFAULT) -> tuple[Method, str]:
    """Return the method and the learner that a name such as `gail`, `gail-npg` or `sac` means."""
    if name.lower() in _names():  # Then no other method has to be imported.
        return (method := _load(name.lower())), method.usual_learner
    known: dict[str, tuple[Method, str]] = {}
    for method in methods():
        learners = {f"{method.name}-{x}": x for x in method.learners} | dict(method.other_names)
        known |= {key: (method, learner) for key, learner in learners.items()}
    if name.lower() in known:
        return known[name.lower()]
    raise UnderstudyError(
        f"{name}: unknown method{did_you_mean(name, [*_names(), *known]) or '.'} "
        "`understudy methods` lists them"
    )


def main_metric(known: Container[str]) -> str:
    """Return the first of the methods' headline metrics that is among the known ones."""
    headlines = [metric for method in methods() for metric in method.headline_metrics]
    return next((metric for metric in headlines if metric in known), headlines[0])
