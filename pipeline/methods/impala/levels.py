"""The tasks that IMPALA plays side by side."""

import re

from ...core.task import Task
from ...envs.config import SystemConfig
from ...envs.tasks import simulated_task
from ..stage import Stage


def level_key(level: Task) -> str:
    """Its name, as MLflow takes it in a metric's key."""
    return re.sub(r"[^\w-]+", "_", level.name)


def levels_of(stage: Stage) -> list[Task]:
    system = stage.config("system", SystemConfig)
    return [simulated_task(name, system) for name in stage.settings["levels"]]
