"""The task that a stage works on: the simulator's own, or the one that `prepare` stored."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...core.task import Task
from ...dynamics.termination import EndClassifier
from ...envs.config import PRESET_IDS, SystemConfig
from ...envs.rules import users_rule
from ...envs.tasks import TASKS, is_preset, simulated_task
from ...nets.familiarity import Familiarity
from ...nets.weights import StoredModule
from ...project import layout
from ..stage import Stage


def task_of(stage: Stage) -> Task:
    """Return the simulated task that the stage's settings name."""
    return simulated_task(stage.settings["task"], stage.config("system", SystemConfig))


def save_task(task: Task, root: Path = Path()) -> None:
    task.save(root / layout.TASK)
    for path, net in ((layout.END_CLASSIFIER, task.ends), (layout.FAMILIARITY, task.familiarity)):
        (root / path).unlink(missing_ok=True)
        if isinstance(net, StoredModule):
            net.save(root / path)


def load_task(
    settings: Mapping[str, Any], device: torch.device | str = "cpu", root: Path = Path()
) -> Task:
    """Load the prepared task. Only the params, never the stored file, name user code to run."""
    name = settings["task"]
    if name in TASKS and not (root / layout.TASK).exists():
        return TASKS[name]
    task = replace(Task.load(root / layout.TASK), env_id=PRESET_IDS.get(name, name or ""))
    if (root / layout.FAMILIARITY).exists():
        task = replace(task, familiarity=Familiarity.load(root / layout.FAMILIARITY))
    if is_preset(task) and not task.window:
        task = replace(task, estimate_reward=TASKS[task.name].estimate_reward)
    if reference := settings.get("system", {}).get("terminated"):
        return replace(task, ends=users_rule(reference))
    if (root / layout.END_CLASSIFIER).exists():
        return replace(task, ends=EndClassifier.load(root / layout.END_CLASSIFIER, device))
    return task


def task_prepared_for(stage: Stage, device: torch.device | str = "cpu") -> Task:
    return load_task(stage.settings, device, stage.root)
