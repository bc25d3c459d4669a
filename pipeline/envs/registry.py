"""Make the simulator that a task names: a Gymnasium id, or the user's own."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from ..core.errors import UnderstudyError, did_you_mean
from ..core.references import import_module, resolve
from .config import PRESET_IDS
from .extras import Env as Env
from .extras import make_registered, suite_of


def check_registered(name: str) -> None:
    names = suite.task_ids() if (suite := suite_of(name)) else [*gymnasium.registry, *PRESET_IDS]
    if ":" not in name and name not in names:
        raise UnderstudyError(
            f"should be {', '.join(map(repr, PRESET_IDS))}, a Gymnasium id, module:name or null, "
            f"but is {name!r}{did_you_mean(name, names)}"
        )


def _report_mujoco_warning(message: str) -> None:
    # Gymnasium's own HalfCheetah model draws a deprecation notice for every copy that is made.
    if "deprecated" not in message:
        print(f"MuJoCo: {message}", file=sys.stderr)


def make_env(name: str, kwargs: Mapping[str, Any], horizon: int | None = None) -> Env:
    """`module:name` is a class or function that makes one, or an id that the module registers."""
    if suite := suite_of(name):
        check_registered(name)
    import mujoco  # MuJoCo picks its OpenGL when it is imported, so that has to wait.

    mujoco.set_mju_user_warning(_report_mujoco_warning)
    if ":" in name:
        import_module(name)
    env_id = name.rpartition(":")[2]
    maker = None if suite or env_id in gymnasium.registry else resolve(name)
    try:
        if suite:
            return suite.make(name, kwargs, horizon)
        if maker:
            env: Env = maker(**kwargs)
            return TimeLimit(env, horizon) if horizon else env
        # An older version is a deliberate choice here: it is the one that the data comes from.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return make_registered(env_id, kwargs, horizon)
    except Exception as error:  # It may be the user's code, which may raise anything.
        raise UnderstudyError(
            f"task: {name} cannot be made with system.kwargs {dict(kwargs)}: {error!r}"
        ) from None
