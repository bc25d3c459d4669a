"""SEABO. It takes its data and its baselines from the main pipeline's stages."""

from dataclasses import replace

from ...project.layout import Outputs
from ..common.results import learner_results
from ..common.template import base_share, offline_method
from ..milo.results import data_tags, data_warnings
from ..spec import Request, Results, Shares
from .config import SEABOConfig


def shares(request: Request) -> Shares:
    params, base = request.params, base_share(request)
    values = request.config.model_dump(exclude={"learners"})
    scale = {"env_steps": 0, "expert_return": params.evaluate.expert_return}
    return {
        "all": base | params.model_dump(include={"data"}) | {"online": values},
        "train": base | {"online": {"iql": values["iql"]}},
        "evaluate": base | scale | {"evaluation": values["evaluation"]},
    }


def results(outputs: Outputs) -> Results:
    found, root = learner_results(outputs), outputs.root
    unjudged = "SEABO has no model, and so gives no verdict: its policy may be poor"
    warnings = [*data_warnings(root), *found.warnings, unjudged]
    return replace(found, tags=data_tags(root), warnings=warnings)


METHOD = offline_method(
    package=__package__,
    title="Offline imitation without a model",
    needs=("logs", "expert"),
    config=SEABOConfig,
    stages={"train": ".recipe:train", "evaluate": ".recipe:evaluate"},
    shares=shares,
    results=results,
    usual_learner="iql",
)
