"""Check the demonstrations against the simulator, and draw the pairs that are learned from."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pipeline.core.config import as_list
from pipeline.core.errors import UnderstudyError, blaming
from pipeline.core.files import write_record
from pipeline.core.task import Task
from pipeline.core.types import Step
from pipeline.datasets import prepare
from pipeline.datasets.config import DataConfig
from pipeline.datasets.episodes import Episodes
from pipeline.datasets.join import align
from pipeline.datasets.load import load_episodes, load_sources
from pipeline.datasets.sources import find_sources
from pipeline.datasets.store import write_episodes
from pipeline.envs.config import preset_named
from pipeline.methods.collection import check_teachers_fit, expert_episodes
from pipeline.methods.gail_config import DemonstrationsConfig
from pipeline.runtime import layout
from pipeline.runtime.console import warn
from pipeline.runtime.stage import Stage
from stages.gail.settings import expert_path, run_gail_stage, summary_path
from stages.online.settings import task_of


def read(stage: Stage, task: Task, teacher_episodes: int) -> tuple[str, Episodes]:
    """What messages call the demonstrations, and their episodes."""
    if (config := stage.config("data", DataConfig)).expert:
        sources = find_sources(as_list(config.expert), layout.workspace())
        return ", ".join(str(x.path) for x in sources), load_sources(sources, config)
    check_teachers_fit(task, folder := layout.TEACHERS / str(preset_named(stage.settings["task"])))
    played = expert_episodes(task, folder, teacher_episodes, stage.seed("expert"), stage.threads)
    with TemporaryDirectory() as scratch:
        write_episodes(
            path := Path(scratch, "expert.h5"), Step.concatenate(list(played)), task.env_id
        )
        return str(folder), load_episodes(path)


def main(stage: Stage) -> None:
    task, config = task_of(stage), stage.config("demonstrations", DemonstrationsConfig)
    name, expert = read(stage, task, config.teacher_episodes)
    with blaming(name):
        if not expert.actions.size:
            raise UnderstudyError("'actions' is missing, which GAIL needs")
        simulated = replace(expert, observation_parts=dict(task.observation_parts), action_parts={})
        align(expert, simulated, "the simulator")
        expert = prepare.encode_and_fit(expert, task)
        rng = np.random.default_rng(stage.seed("pairs"))
        rows = prepare.subsample_episodes(expert, config.trajectories, config.subsample, rng)
    prepare.write_demonstrations(expert_path(stage.outputs), expert, rows)
    write_record(summary_path(stage.outputs), expert.summary(task.horizon) | {"pairs": len(rows)})
    for warning in expert.warnings:
        warn(f"expert data: {warning}")


if __name__ == "__main__":
    run_gail_stage("prepare", main, sys.argv[1])
