"""The online pipeline's params: the task from params.yaml, and the rest from a file of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from ..core.errors import UnderstudyError, blaming
from ..core.files import write_record
from ..core.task import Task
from ..envs.tasks import simulated_task
from ..methods.online_checks import check_combination
from ..methods.online_config import LearnerName, OnlineConfig
from . import layout
from .params import Params
from .settings import check_device, code_digests
from .validation import read_yaml, validate

PRESETS = Path(__file__).with_name("online_presets.yaml")
_SHARED = {"task", "seed", "device", "threads", "system"}
# Where a stage has no use for a key, changing the key should not run it again.
_UNUSED = {
    "train": {"grades": {"steps", "medium_share"}, "evaluation": {"episodes", "solved_above"}},
    "evaluate": {"grades": True},
    "collect": {"evaluation": True},
}


def resolve_online(name: str, task: Task, given: Mapping[str, Any], source: Path) -> OnlineConfig:
    presets, chosen = read_yaml(PRESETS), validate(OnlineConfig, source, given)
    family = task.env_id.rpartition(":")[2]
    tuned: Any = next((x for start, x in presets["tasks"].items() if family.startswith(start)), {})
    traits = {
        "reconstruction": chosen.reconstruction.current or chosen.reconstruction.next,
        "pictures": task.image_shape,
    }
    layers = [presets["learners"][name], tuned.get("all", {}), tuned.get(name, {})]
    layers += [values for trait, values in presets["traits"].items() if traits[trait]]
    config = validate(OnlineConfig, source, *layers, given)
    with blaming(source):
        check_combination(name, config, task)
    return config


def online_settings(
    params: Params, given: Mapping[str, Any], source: Path = layout.ONLINE_PARAMS
) -> dict[str, dict[str, dict[str, Any]]]:
    """For each learner, `all` its settings and each stage's share."""
    if not (names := validate(OnlineConfig, source, given).learners):
        raise UnderstudyError(
            f"{source}: learners: is empty. List one or more of {', '.join(get_args(LearnerName))} "
            f"there, or give `dvc exp run` -S '{source}:learners=[ppo]'"
        )
    check_device(params.device)
    with blaming(layout.PARAMS):
        task = simulated_task(params.task, params.system)
    shared = params.model_dump(include=_SHARED)
    settings: dict[str, dict[str, dict[str, Any]]] = {}
    for name in names:
        config = resolve_online(name, task, given, source)
        others = dict.fromkeys({"learners", *get_args(LearnerName)} - {name}, True)
        own = {"method": name, **shared, "code": code_digests(params)}
        settings[name] = {
            stage: own | {"online": config.model_dump(exclude=others | unused)}  # type: ignore[operator]
            for stage, unused in ({"all": {}} | _UNUSED).items()
        }
        settings[name]["train"]["keeps_replay"] = config.grades.steps > 0
    return settings


def write_online_settings(params: Params, given: Mapping[str, Any]) -> None:
    for learner, shares in online_settings(params, given).items():
        for name, share in shares.items():
            write_record(layout.online(learner).settings / f"{name}.json", share)
