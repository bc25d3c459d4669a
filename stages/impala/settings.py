"""What IMPALA's stages share."""

from pipeline.core.task import Task
from pipeline.envs.config import SystemConfig
from pipeline.envs.tasks import simulated_task
from pipeline.runtime.stage import Stage


def levels_of(stage: Stage) -> list[Task]:
    system = stage.config("system", SystemConfig)
    return [simulated_task(name, system) for name in stage.settings["levels"]]
