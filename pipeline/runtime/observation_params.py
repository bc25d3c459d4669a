"""The params of imitation from observation: the task and `data.expert`, and a file of its own."""

import importlib.util
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..core.errors import UnderstudyError
from ..core.task import Task
from ..methods.observation_config import ObservationConfig
from ..methods.online_checks import MAX_NUMBERS
from .gail_params import expert_source
from .online_params import (
    PRESETS,
    Shares,
    require_learners,
    task_and_base,
    tuned_for,
    with_presets,
)
from .params import Params
from .validation import read_yaml, validate

OBSERVATION_PARAMS = Path("stages/observation/params.yaml")
# Attention compares each entry with every other.
_MAX_ATTENDED = 512


def _conflicts(config: ObservationConfig, task: Task) -> Iterator[str]:
    for name, net in (("inverse", config.inverse), ("policy", config.policy)):
        if net.encoder != "mlp" and not task.image_shape:
            yield f"{name}.encoder: {net.encoder} needs pictures, and {task.name} shows vectors"
        elif net.encoder == "timm" and not importlib.util.find_spec("timm"):
            yield f"{name}.encoder: timm is an extra: pip install timm"
        if net.encoder == "mlp" and net.attention and task.observation_size > _MAX_ATTENDED:
            yield f"{name}.attention: with mlp it takes observations of {_MAX_ATTENDED} numbers"
    counts = config.model_dump(include={"random_episodes", "episodes"})
    for key, count in (counts | {"success.trial_episodes": config.success.trial_episodes}).items():
        if count * task.horizon * task.observation_size > MAX_NUMBERS:
            yield f"{key}: {count:,} episodes may exceed the limit of {MAX_NUMBERS:,} numbers"


def resolve_observation(name: str, task: Task, given: Mapping[str, Any]) -> ObservationConfig:
    presets = read_yaml(PRESETS)
    own = presets["pipelines"]["observation"]
    layers = [
        presets["learners"][name],
        own.get("discrete" if task.is_discrete else "continuous", {}),
        own["pictures"] if task.image_shape else {},
        *tuned_for(task, presets, "observation"),
    ]
    config = with_presets(ObservationConfig, layers, given, OBSERVATION_PARAMS)
    if conflicts := list(_conflicts(config, task)):
        raise UnderstudyError("\n".join(f"{OBSERVATION_PARAMS}: {x}" for x in conflicts))
    return config


def observation_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    names = validate(ObservationConfig, OBSERVATION_PARAMS, given).learners
    require_learners(names, ObservationConfig, OBSERVATION_PARAMS)
    (task, shared), (data, digest) = task_and_base(params), expert_source(params)
    settings: dict[str, Shares] = {}
    for name in names:
        values = resolve_observation(name, task, given).model_dump(exclude={"learners"})
        base, trained = {"method": name, "learner": name, **shared}, dict(values)
        drawn, evaluation = ({key: trained.pop(key)} for key in ("demonstrations", "evaluation"))
        settings[name] = {
            "all": base | data | {"online": values},
            "prepare": base | data | drawn | digest,
            "train": base | {"online": trained},
            "evaluate": base | evaluation | {"expert_return": params.evaluate.expert_return},
        }
    return settings
