"""The online pipeline's params: the task from params.yaml, and the rest from a file of its own."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from ..core.errors import UnderstudyError, blaming
from ..core.files import write_record
from ..core.task import Task
from ..envs.tasks import simulated_task
from ..methods.online_checks import check_combination
from ..methods.online_config import LearnerName, LearningConfig, OnlineConfig
from . import layout
from .params import Params
from .settings import check_device, code_digests
from .validation import read_yaml, validate

PRESETS = Path(__file__).with_name("online_presets.yaml")
L = TypeVar("L", bound=LearningConfig)
# By stage, what it reads and nothing else, so that no other change runs it again; and `all`.
Shares = dict[str, dict[str, Any]]


def resolve(kind: type[L], name: str, task: Task, given: Mapping[str, Any], source: Path) -> L:
    presets, chosen = read_yaml(PRESETS), validate(kind, source, given)
    family = task.env_id.rpartition(":")[2]
    traits = {
        "reconstruction": chosen.reconstruction.current or chosen.reconstruction.next,
        "pictures": task.image_shape,
    }
    layers = [presets["learners"][name]]
    for start, tuned in presets["tasks"].items():
        if family.startswith(start):
            layers += [tuned.get(key, {}) for key in ("all", name, kind.family)]
    layers += [values for trait, values in presets["traits"].items() if traits[trait]]
    known = ({key: x for key, x in layer.items() if key in kind.model_fields} for layer in layers)
    config = validate(kind, source, *known, given)
    with blaming(source):
        check_combination(name, config, task)
    return config


def resolve_online(name: str, task: Task, given: Mapping[str, Any], source: Path) -> OnlineConfig:
    return resolve(OnlineConfig, name, task, given, source)


def listed_learners(
    kind: type[L], params: Params, given: Mapping[str, Any], source: Path
) -> Iterator[tuple[str, L, Shares]]:
    """Each one's config, and the shares of `train` and `evaluate`, with `base` for any other."""
    if not (names := validate(kind, source, given).learners):
        choices = ", ".join(x for x in get_args(LearnerName) if x in kind.model_fields)
        raise UnderstudyError(
            f"{source}: learners: is empty. List one or more of {choices} there, or give "
            f"`dvc exp run` -S '{source}:learners=[ppo]'"
        )
    check_device(params.device)
    with blaming(layout.PARAMS):
        task = simulated_task(params.task, params.system)
    shared = params.model_dump(include={"task", "seed", "device", "threads", "system"})
    for name in names:
        config = resolve(kind, name, task, given, source)
        values = config.model_dump(exclude={"learners", *get_args(LearnerName)} - {name})
        method = name if kind.family == "online" else f"{kind.family}-{name}"
        base = {"method": method, "learner": name, **shared, "code": code_digests(params)}
        evaluation = values["evaluation"]
        periodic = {key: x for key, x in evaluation.items() if key.startswith("snapshot")}
        trained = {key: x for key, x in values.items() if key not in kind.apart_from_training}
        shares = {
            "base": base,
            "all": base | {"online": values},
            "train": base | {"online": trained | {"evaluation": periodic}},
            "evaluate": base | {"evaluation": evaluation, "env_steps": config.total_steps},
        }
        yield name, config, shares


def online_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    settings = {}
    for name, config, shares in listed_learners(OnlineConfig, params, given, layout.ONLINE_PARAMS):
        shares["train"]["keeps_replay"] = config.grades.steps > 0
        shares["collect"] = shares.pop("base") | {"grades": config.grades.model_dump()}
        settings[name] = shares
    return settings


def write_shares(settings: Mapping[str, Shares], family: str = "online") -> None:
    for learner, shares in settings.items():
        for name, share in shares.items():
            write_record(layout.online(learner, family).settings / f"{name}.json", share)
