"""What the pipelines that imitate on the simulator share: reading their demonstrations."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...core.errors import UnderstudyError, blaming
from ...core.files import write_record
from ...core.task import Task
from ...core.types import Step
from ...datasets import prepare
from ...datasets.config import DataConfig
from ...datasets.episodes import Episodes
from ...datasets.join import align
from ...datasets.load import load_episodes
from ...datasets.spaces import encode_and_fit
from ...datasets.store import write_episodes
from ...envs.config import preset_named
from ...project.console import warn
from ..stage import Stage
from .collection import check_teachers_fit, expert_episodes
from .config import DemonstrationsConfig
from .data import read_given
from .prepared_task import task_of


def _read(stage: Stage, task: Task, teacher_episodes: int) -> tuple[str, Episodes]:
    """Read or generate the demonstrations. Return their name for messages, and their episodes."""
    if (config := stage.config("data", DataConfig)).expert:
        return read_given("expert", config, stage.inputs)
    folder = stage.inputs.teachers / str(preset_named(stage.settings["task"]))
    check_teachers_fit(task, folder)
    played = expert_episodes(task, folder, teacher_episodes, stage.seed("expert"), stage.threads)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "expert.h5")
        write_episodes(path, Step.concatenate(list(played)), task.env_id)
        return str(folder), load_episodes(path)


def prepare_demonstrations(stage: Stage, with_actions: bool = True) -> None:
    """Write the expert's steps. Without actions, only the steps that have successors are kept."""
    task, config = task_of(stage), stage.config("demonstrations", DemonstrationsConfig)
    name, expert = _read(stage, task, config.teacher_episodes)
    with blaming(name):
        if not with_actions:
            expert = prepare.without_actions(expert)
        elif not expert.actions.size:
            raise UnderstudyError("'actions' is missing, which this method needs")
        simulated = replace(expert, observation_parts=dict(task.observation_parts), action_parts={})
        align(expert, simulated, "the simulator")
        expert = encode_and_fit(expert, task)
        rng = np.random.default_rng(stage.seed("pairs"))
        rows = prepare.subsample_episodes(expert, config.trajectories, config.subsample, rng)
        rows = rows if with_actions else prepare.with_successors(expert, rows)
    prepare.write_demonstrations(stage.outputs.expert, expert, rows)
    facts: dict[str, Any] = {"pairs": len(rows)}
    if not with_actions:
        facts["ends"] = bool(expert.terminated.any() or len(set(expert.lengths[:-1])) > 1)
    write_record(stage.outputs.expert_summary, expert.summary(task.horizon) | facts)
    for warning in expert.warnings:
        warn(f"expert data: {warning}")


def prepare_states(stage: Stage) -> None:
    prepare_demonstrations(stage, with_actions=False)
