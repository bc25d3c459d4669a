"""The simulated task that a stage's settings name."""

from ...core.task import Task
from ...envs.config import SystemConfig
from ...envs.tasks import simulated_task
from ..stage import Stage


def task_of(stage: Stage) -> Task:
    return simulated_task(stage.settings["task"], stage.config("system", SystemConfig))
