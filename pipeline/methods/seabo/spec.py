"""SEABO. It takes its data and its baselines from the main pipeline's stages."""

from ...evaluation.labels import POLICIES
from ...project.layout import Outputs, policy_path
from ..common.results import offline_results
from ..common.template import offline_method, split_settings, with_logs
from ..spec import Request, Results, Shares
from .config import SEABOConfig


def shares(request: Request) -> Shares:
    values = request.config.model_dump(exclude={"learners"})
    own = split_settings(request, values, evaluate=["evaluation"])
    return with_logs(request, own, map(policy_path, POLICIES[1:]))


def results(outputs: Outputs) -> Results:
    found = offline_results(outputs)
    found.warnings.append("SEABO has no model, and so gives no verdict: its policy may be poor")
    return found


METHOD = offline_method(
    package=__package__,
    title="Offline imitation without a model",
    needs=("logs", "expert"),
    config=SEABOConfig,
    stages={"train": ".recipe:train", "evaluate": "methods.common.evaluate:evaluate_offline"},
    shares=shares,
    results=results,
    usual_learner="iql",
)
