"""What the online stages share. Each is run with the learner's name as its argument."""

from collections.abc import Callable
from pathlib import Path

from pipeline.core.files import read_record
from pipeline.core.task import Task
from pipeline.envs.config import SystemConfig
from pipeline.envs.tasks import simulated_task
from pipeline.runtime import layout
from pipeline.runtime.stage import Stage, run_stage


def task_of(stage: Stage) -> Task:
    return simulated_task(stage.settings["task"], stage.config("system", SystemConfig))


def snapshots_of(stage: Stage) -> Path:
    return stage.outputs.policy.with_name("snapshots")


def snapshot_name(step: float) -> str:
    return f"step_{int(step):010d}"


def run_online_stage(
    name: str, main: Callable[[Stage], None], learner: str, family: str = "online"
) -> None:
    outputs = layout.online(learner, family)
    run_stage(name, main, lambda: read_record(outputs.settings / f"{name}.json"), outputs)
