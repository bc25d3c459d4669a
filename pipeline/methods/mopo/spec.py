"""MOPO. It takes its data and its baseline from the main pipeline's stages."""

from collections.abc import Iterator
from dataclasses import replace

from ...core.files import read_json
from ...project.layout import Outputs
from ...project.validation import flatten
from ..common.results import learner_results
from ..common.template import base_share, offline_method
from ..milo.results import data_tags, data_warnings
from ..spec import Request, Results, Shares
from .config import MOPOConfig

_ONLINE_KEYS = {"updates_per_step", "warmup_steps", "buffer_size"}


def conflicts(request: Request) -> Iterator[str]:
    for key in sorted(_ONLINE_KEYS & {x.removeprefix("sac.") for x in flatten(request.given)}):
        yield f"sac.{key}: only online SAC reads it"


def shares(request: Request) -> Shares:
    params, base = request.params, base_share(request)
    values = request.config.model_dump(exclude={"sac": _ONLINE_KEYS, "learners": True})
    trained = dict(values)
    model = {"model": trained.pop("model")}
    evaluation = {key: trained.pop(key) for key in ("evaluation", "plans", "mppi")}
    evaluation |= {"branches": values["branches"], "env_steps": 0}
    return {
        "all": base | params.model_dump(include={"data"}) | {"online": values},
        "ensemble": base | model,
        "train": base | {"online": trained},
        "evaluate": base | evaluation | {"expert_return": params.evaluate.expert_return},
    }


def results(outputs: Outputs) -> Results:
    found = learner_results(outputs, read_json(outputs.reports / "ensemble.json"))
    warnings = [*data_warnings(outputs.root), *found.warnings]
    return replace(found, tags=data_tags(outputs.root), warnings=warnings)


METHOD = offline_method(
    package=__package__,
    title="Offline reinforcement learning inside a model",
    needs=("logs", "rewards"),
    config=MOPOConfig,
    stages={
        "ensemble": ".ensemble:fit_ensemble",
        "train": ".recipe:train",
        "evaluate": ".evaluate:evaluate",
    },
    shares=shares,
    results=results,
    usual_learner="sac",
    conflicts=conflicts,
)
