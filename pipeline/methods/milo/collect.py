"""Roll out the shipped teachers for each data set that the user does not supply."""

from collections.abc import Iterator

from ...core.files import write_record
from ...core.task import Task
from ...core.types import Step
from ...datasets.config import CollectConfig
from ...datasets.store import write_episodes
from ...envs.config import SystemConfig, preset_named
from ...envs.tasks import named_task
from ...evaluation.returns import Returns
from ...project import layout
from ...project.console import with_progress
from ..common.collection import check_teachers_fit, expert_episodes, offline_episodes
from ..stage import Stage


def collect(stage: Stage, task: Task, roles: list[str]) -> None:
    config = stage.config("collect", CollectConfig)
    teachers = stage.inputs.teachers / str(preset_named(stage.settings["task"]))
    check_teachers_fit(task, teachers)

    def record(role: str, source: Iterator[Step], total: int, unit: str) -> None:
        size = len if unit == "step" else lambda _: 1
        episodes = list(with_progress(f"{role} data", source, total, unit, size))
        write_episodes(
            stage.root / layout.COLLECTED / f"{role}.h5", Step.concatenate(episodes), task.env_id
        )
        stage.log({f"return.{role}": Returns.of(episodes).mean})

    if "offline" in roles:
        steps, seed = config.offline_steps, stage.seed("offline")
        record(
            "offline",
            offline_episodes(task, teachers, steps, seed, stage.threads, stage.remember),
            steps,
            "step",
        )
    if "expert" in roles:
        count, seed = config.expert_episodes, stage.seed("expert")
        record(
            "expert",
            expert_episodes(task, teachers, count, seed, stage.threads, stage.remember),
            count,
            "episode",
        )


def collect_missing(stage: Stage) -> None:
    name, roles = stage.settings["task"], stage.settings["roles"]
    if roles and (task := named_task(name, stage.config("system", SystemConfig), {})):
        collect(stage, task, roles)
    write_record(stage.root / layout.COLLECTED / "collected.json", {"roles": roles})
