"""Understudy: an expert-level policy from poor logs and a few expert examples.

Its names are imported at their first use, since torch takes seconds.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .core.errors import UnderstudyError

if TYPE_CHECKING:
    from .api.data import load_data
    from .api.fitting import fit_model
    from .api.model import Model, load_model
    from .api.policy import TrainedPolicy, load_policy
    from .api.result import Result, load_run
    from .api.training import train

__all__ = [
    "Model",
    "Result",
    "TrainedPolicy",
    "UnderstudyError",
    "fit_model",
    "load_data",
    "load_model",
    "load_policy",
    "load_run",
    "train",
]
_HOMES = {"load_data": "data", "load_policy": "policy", "TrainedPolicy": "policy"}
_HOMES |= {"fit_model": "fitting", "load_model": "model", "Model": "model"}
_HOMES |= {"Result": "result", "load_run": "result"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".api.{_HOMES.get(name, 'training')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
