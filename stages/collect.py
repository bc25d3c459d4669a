"""Roll out the shipped teachers for each data set that the user does not supply."""

from collections.abc import Iterator

from pipeline.core.files import write_record
from pipeline.core.task import Task
from pipeline.core.types import Step
from pipeline.datasets.config import CollectConfig
from pipeline.datasets.store import write_episodes
from pipeline.envs.config import SystemConfig, preset_named
from pipeline.envs.tasks import named_task
from pipeline.evaluation.returns import Returns
from pipeline.methods.collection import check_teachers_fit, expert_episodes, offline_episodes
from pipeline.runtime import layout
from pipeline.runtime.console import with_progress
from pipeline.runtime.stage import Stage, run_stage


def collect(stage: Stage, task: Task, roles: list[str]) -> None:
    config = stage.config("collect", CollectConfig)
    teachers = layout.TEACHERS / str(preset_named(stage.settings["task"]))
    check_teachers_fit(task, teachers)

    def record(role: str, source: Iterator[Step], total: int, unit: str) -> None:
        size = len if unit == "step" else lambda _: 1
        episodes = list(with_progress(f"{role} data", source, total, unit, size))
        write_episodes(layout.COLLECTED / f"{role}.h5", Step.concatenate(episodes), task.env_id)
        stage.tracker.log({f"return.{role}": Returns.of(episodes).mean})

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


def main(stage: Stage) -> None:
    name, roles = stage.settings["task"], stage.settings["roles"]
    if roles and (task := named_task(name, stage.config("system", SystemConfig), {})):
        collect(stage, task, roles)
    write_record(layout.COLLECTED / "collected.json", {"roles": roles})


if __name__ == "__main__":
    run_stage("collect", main)
