"""The specs that methods start from, and how they split their settings among their stages."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from ...core.errors import blaming
from ...evaluation.labels import ONLINE_METRIC
from ...project import layout
from ...project.digests import fingerprint
from ..params import Params
from ..spec import Method, Request, Shares
from .checks import vector_conflicts
from .config import LearnerName, LearningConfig
from .input_digests import code_digests, data_digest, teacher_digests
from .results import imitation_results, learner_results

if TYPE_CHECKING:
    from ...core.task import Task

PRESETS = Path(__file__).with_name("presets.yaml")
_SHARED_KEYS = ("task", "seed", "device", "threads", "system")
_EXPERT_KEYS = ("expert", "columns", "mask", "expert_where", "exclude")  # They are under `data`.


def named_tasks(params: Params, config: object, place: object = layout.PARAMS) -> list["Task"]:
    from ...envs.tasks import simulated_task  # It imports torch.

    with blaming(place):
        return [simulated_task(params.task, params.system)]


def policy_traits(config: LearningConfig, learner: str) -> list[str]:
    traits = {
        "reconstruction": config.reconstruction.current or config.reconstruction.next,
        "gsde": config.policy.gsde_steps,
    }
    return [trait for trait, holds in traits.items() if holds]


def base_share(request: Request) -> dict[str, Any]:
    """Return the settings that every stage gets."""
    method, learner, params = request.method, request.learner, request.params
    return {
        "method": method.label.format(name=method.name, learner=learner),
        "learner": learner,
        **params.model_dump(include=set(_SHARED_KEYS) & set(method.reads)),
        "code": code_digests(params),
    }


def split_settings(request: Request, values: dict[str, Any], **keys: list[str]) -> Shares:
    """Give each named stage its keys of `values`. `train` gets the rest, under `online`."""
    base, taken = base_share(request), {key for own in keys.values() for key in own}
    return {
        "all": base | {"online": values},
        "train": base | {"online": {key: x for key, x in values.items() if key not in taken}},
        **{stage: base | {key: values[key] for key in own} for stage, own in keys.items()},
    }


def learning_shares(request: Request, **keys: list[str]) -> Shares:
    """Split a `LearningConfig`, without the sections of the learners that do not run."""
    config = request.config
    values = config.model_dump(exclude={"learners", *get_args(LearnerName)} - {request.learner})
    shares = split_settings(request, values, evaluate=["evaluation"], **keys)
    periodic = config.evaluation.model_dump(include={"snapshots", "snapshot_episodes"})
    shares["train"]["online"]["evaluation"] = periodic
    shares["train"]["knows_rewards"] = "rewards" in request.method.needs
    shares["evaluate"]["env_steps"] = config.total_steps
    return shares


def beside_policy(request: Request, *names: str) -> list[Path]:
    """Return the paths of other policies that the method's stages write."""
    return [request.method.outputs(request.learner).policy.with_stem(name) for name in names]


def _scored_against(request: Request, baselines: Iterable[Path]) -> dict[str, Any]:
    expert_return = request.params.evaluate.expert_return
    return {"expert_return": expert_return, "baselines": [x.as_posix() for x in baselines]}


def with_demonstrations(request: Request, shares: Shares, baselines: Iterable[Path]) -> Shares:
    """Add the settings for reading demonstrations in `prepare`, and for scoring against them."""
    params, inputs = request.params, request.inputs
    data = {"data": params.data.model_dump(include=set(_EXPERT_KEYS))}
    if params.data.expert:
        digest = data_digest("expert", params.data.expert, inputs)
    else:
        digest = fingerprint(teacher_digests(params, ["expert"], inputs))
    shares["all"] |= data
    shares["prepare"] |= data | {"sha256": digest}
    shares["evaluate"] |= _scored_against(request, baselines)
    return shares


def with_logs(request: Request, shares: Shares, baselines: Iterable[Path]) -> Shares:
    """Add the settings of a method that learns from the main pipeline's data."""
    shares["all"] |= request.params.model_dump(include={"data"})
    shares["evaluate"] |= _scored_against(request, baselines) | {"env_steps": 0}
    return shares


ON_SIMULATOR = Method(
    package=__package__,
    title="",
    needs=("simulator", "rewards"),
    config=LearningConfig,
    stages={"train": ".recipe:train", "evaluate": "methods.common.evaluate:evaluate"},
    shares=learning_shares,
    results=learner_results,
    figures="report.figures:training_figures",
    headline_metrics=(ONLINE_METRIC,),
    reads=_SHARED_KEYS,
    usual_learner="ppo",
    shared_presets=(PRESETS,),
    tasks=named_tasks,
    traits=policy_traits,
    conflicts=vector_conflicts,
)

# A method that imitates demonstrations on a simulator.
IMITATING = replace(
    ON_SIMULATOR,
    needs=("expert", "simulator"),
    results=imitation_results,
    reads=(*_SHARED_KEYS, *(f"data.{key}" for key in _EXPERT_KEYS), "evaluate.expert_return"),
)

# A method that takes its data and its baselines from the main pipeline's stages.
offline_method = partial(
    Method,
    figures="report.figures:update_figures",
    headline_metrics=(ONLINE_METRIC,),
    reads=(*_SHARED_KEYS, "data", "collect", "baselines", "evaluate.expert_return"),
    upstream=("collect", "prepare", "baselines"),
)
