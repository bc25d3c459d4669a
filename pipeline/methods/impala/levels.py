"""The tasks that IMPALA plays side by side."""

import re

from ...core.task import Task
from ...envs.config import SystemConfig
from ...envs.tasks import simulated_task
from ..stage import Stage


def level_key(level: Task) -> str:
    """Return the level's name in a form that MLflow takes in a metric's key."""
    return re.sub(r"[^\w-]+", "_", level.name)


def levels_of(stage: Stage) -> list[Task]:
    system = stage.config("system", SystemConfig)
    return [simulated_task(name, system) for name in stage.settings["levels"]]
