"""The online pipeline's params: the task from params.yaml, and the rest from a file of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from ..core.config import Config
from ..core.errors import UnderstudyError, blaming
from ..core.files import write_record
from ..core.task import Task
from ..envs.tasks import simulated_task
from ..methods.online_checks import check_combination
from ..methods.online_config import LearnerName, LearningConfig, OnlineConfig
from ..methods.preferences_config import PreferencesConfig
from . import layout
from .params import Params
from .settings import check_device, code_digests
from .validation import read_yaml, validate

PRESETS = Path(__file__).with_name("online_presets.yaml")
C = TypeVar("C", bound=Config)
L = TypeVar("L", bound=LearningConfig)
# By stage, what it reads and nothing else, so that no other change runs it again; and `all`.
Shares = dict[str, dict[str, Any]]


def with_presets(
    kind: type[C], layers: Iterable[Mapping[str, Any]], given: Mapping[str, Any], source: Path
) -> C:
    """Presets are shared by the pipelines, so each takes the keys that it has."""
    known = ({key: x for key, x in layer.items() if key in kind.model_fields} for layer in layers)
    return validate(kind, source, *known, given)


def tuned_for(task: Task, presets: Mapping[str, Any], *keys: str) -> list[dict[str, Any]]:
    name = task.env_id.rpartition(":")[2]
    tuned = (layers for start, layers in presets["tasks"].items() if name.startswith(start))
    return [layers.get(key, {}) for layers in tuned for key in keys]


def _choices(kind: type[Config]) -> tuple[str, ...]:
    return get_args(get_args(kind.model_fields["learners"].annotation)[0])


def unread_sections(kind: type[LearningConfig]) -> set[str]:
    """Those that it inherits for learners which it cannot run."""
    return (set(get_args(LearnerName)) & set(kind.model_fields)) - set(_choices(kind))


def resolve(kind: type[L], name: str, task: Task, given: Mapping[str, Any], source: Path) -> L:
    presets, chosen = read_yaml(PRESETS), validate(kind, source, given)
    if unread := unread_sections(kind) & set(given):
        raise UnderstudyError(f"{source}: {min(unread)}: {kind.family} has no such learner")
    own = presets["pipelines"].get(kind.family, {})
    layers = [
        presets["learners"][name],
        *(own.get(key, {}) for key in ("all", "discrete" if task.is_discrete else "continuous")),
        *tuned_for(task, presets, "all", name, kind.family),
    ]
    traits = {
        "reconstruction": chosen.reconstruction.current or chosen.reconstruction.next,
        "pictures": task.image_shape,
        "gsde": with_presets(kind, layers, given, source).policy.gsde_steps,
    }
    layers += (values for trait, values in presets["traits"].items() if traits[trait])
    if task.image_shape:
        layers.append(own.get("pictures", {}))
    if isinstance(chosen, PreferencesConfig):
        layers.append({"scripted": presets["teachers"].get(chosen.teacher, {})})
    config = with_presets(kind, layers, given, source)
    with blaming(source):
        check_combination(name, config, task)
    return config


def resolve_online(name: str, task: Task, given: Mapping[str, Any], source: Path) -> OnlineConfig:
    return resolve(OnlineConfig, name, task, given, source)


def require_learners(names: Sequence[str], kind: type[Config], source: Path) -> None:
    if not names:
        choices = _choices(kind)
        usual = "ppo" if "ppo" in choices else choices[-1]
        raise UnderstudyError(
            f"{source}: learners: is empty. List one or more of {', '.join(choices)} there, or "
            f"give `dvc exp run` -S '{source}:learners=[{usual}]'"
        )


def task_and_base(params: Params, place: object = layout.PARAMS) -> tuple[Task, dict[str, Any]]:
    """And what every stage of a pipeline that runs the simulator takes from params.yaml."""
    check_device(params.device)
    with blaming(place):
        task = simulated_task(params.task, params.system)
    shared = params.model_dump(include={"task", "seed", "device", "threads", "system"})
    return task, shared | {"code": code_digests(params)}


def listed_learners(
    kind: type[L], params: Params, given: Mapping[str, Any], source: Path
) -> Iterator[tuple[str, L, Shares]]:
    """Each one's config, and the shares of `train` and `evaluate`, with `base` for any other."""
    require_learners(names := validate(kind, source, given).learners, kind, source)
    task, shared = task_and_base(params)
    for name in names:
        config = resolve(kind, name, task, given, source)
        values = config.model_dump(exclude={"learners", *get_args(LearnerName)} - {name})
        method = name if kind.family == "online" else f"{kind.family}-{name}"
        base = {"method": method, "learner": name, **shared}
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


def learning_settings(kind: type[L], params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    """Of a pipeline that only trains and evaluates."""
    listed = listed_learners(kind, params, given, layout.params_of(kind.family))
    return {name: {k: x for k, x in shares.items() if k != "base"} for name, _, shares in listed}


def write_shares(settings: Mapping[str, Shares], family: str = "online") -> None:
    for learner, shares in settings.items():
        for name, share in shares.items():
            write_record(layout.online(learner, family).settings / f"{name}.json", share)
