"""What the specs of methods share: those that train on a simulator, and those that use logs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from ...core.errors import blaming
from ...evaluation.labels import ONLINE_METRIC
from ...project import layout
from ...project.digests import fingerprint
from ..params import Params
from ..spec import Method, Request, Shares
from ..stage import Inputs
from .checks import vector_conflicts
from .config import LearnerName, LearningConfig
from .input_digests import code_digests, data_digest, teacher_digests
from .results import learner_results

if TYPE_CHECKING:
    from ...core.task import Task

PRESETS = Path(__file__).with_name("presets.yaml")
SHARED_KEYS = ("task", "seed", "device", "threads", "system")
_READING = ("expert", "columns", "mask", "expert_where", "exclude")
EXPERT_KEYS = (*(f"data.{key}" for key in _READING), "evaluate.expert_return")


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
        **params.model_dump(include=set(SHARED_KEYS) & set(method.reads)),
        "code": code_digests(params),
    }


def learning_shares(request: Request) -> Shares:
    """Split the settings among the stages. The method's own keys go in the section `online`."""
    config, base = request.config, base_share(request)
    values = config.model_dump(exclude={"learners", *get_args(LearnerName)} - {request.learner})
    evaluation = values["evaluation"]
    periodic = {key: x for key, x in evaluation.items() if key.startswith("snapshot")}
    trained = {key: x for key, x in values.items() if key not in config.apart_from_training}
    rewards = {"knows_rewards": "rewards" in request.method.needs}
    return {
        "all": base | {"online": values},
        "train": base | rewards | {"online": trained | {"evaluation": periodic}},
        "evaluate": base | {"evaluation": evaluation, "env_steps": config.total_steps},
    }


def expert_source(
    params: Params, inputs: Inputs | None = None
) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that say where the demonstrations are, and those that hash them."""
    inputs = inputs or Inputs()
    digest = (
        data_digest("expert", params.data.expert, inputs)
        if params.data.expert
        else fingerprint(teacher_digests(params, ["expert"], inputs))
    )
    data = params.data.model_dump(include=set(_READING))
    return {"data": data}, {"sha256": digest}


def with_demonstrations(request: Request, shares: Shares) -> Shares:
    """Add the settings for reading demonstrations in `prepare`, and for scoring against them."""
    data, digest = expert_source(request.params, request.inputs)
    drawn = request.config.model_dump(include={"demonstrations"})
    return shares | {
        "all": shares["all"] | data,
        "prepare": base_share(request) | data | drawn | digest,
        "evaluate": shares["evaluate"] | {"expert_return": request.params.evaluate.expert_return},
    }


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
    reads=SHARED_KEYS,
    usual_learner="ppo",
    shared_presets=(PRESETS,),
    tasks=named_tasks,
    traits=policy_traits,
    conflicts=vector_conflicts,
)

# A method that takes its data and its baselines from the main pipeline's stages.
offline_method = partial(
    Method,
    figures="report.figures:update_figures",
    headline_metrics=(ONLINE_METRIC,),
    reads=(*SHARED_KEYS, "data", "collect", "baselines", "evaluate.expert_return"),
    upstream=("collect", "prepare", "baselines"),
)
