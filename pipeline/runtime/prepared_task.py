"""The task as `prepare` settled it, for the stages after it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from ..core.task import Task
from ..dynamics.termination import EndClassifier
from ..envs.config import PRESET_IDS
from ..envs.rules import users_rule
from ..envs.tasks import TASKS, is_preset
from . import layout


def save_task(task: Task) -> None:
    task.save(layout.TASK)
    layout.END_CLASSIFIER.unlink(missing_ok=True)
    if isinstance(task.ends, EndClassifier):
        task.ends.save(layout.END_CLASSIFIER)


def load_task(settings: Mapping[str, Any], device: torch.device | str = "cpu") -> Task:
    """Which of the user's code runs is always taken from the params, never from the stored file."""
    name = settings["task"]
    if name in TASKS and not layout.TASK.exists():
        return TASKS[name]  # The first release stored no task.
    task = replace(Task.load(layout.TASK), env_id=PRESET_IDS.get(name, name or ""))
    if is_preset(task):
        task = replace(task, estimate_reward=TASKS[task.name].estimate_reward)
    if reference := settings.get("system", {}).get("terminated"):
        return replace(task, ends=users_rule(reference))
    if layout.END_CLASSIFIER.exists():
        return replace(task, ends=EndClassifier.load(layout.END_CLASSIFIER, device))
    return task
