"""OPRL. It takes its data and the clone of the logs from the main pipeline's stages."""

from collections.abc import Collection, Iterator
from typing import Any

from ...dynamics.config import MAX_SAMPLES
from ...project.layout import policy_path
from ...project.validation import flatten
from ..common.template import base_share, beside_policy, offline_method, split_settings, with_logs
from ..milo.settings import adaptations
from ..preferences.config import LABELLERS
from ..spec import Request, Shares
from .config import OPRLConfig
from .results import results

_ONLY_MILO = {"selection", "checkpoint_every", "learner"}  # These are keys of `optimize`.
_ASKING = ["teacher", "scripted", "page", "queries", "reward_model"]
_TRAINING = ["pessimism", "threshold", "warmstart", "optimize"]


def conflicts(request: Request) -> Iterator[str]:
    config, queries = request.config, request.config.queries
    yield from queries.conflicts(config.reward_model)
    for key in flatten(request.given):
        if key.startswith(tuple(f"optimize.{x}" for x in _ONLY_MILO)):
            yield f"{key}: only MILO reads it"
    if config.ensemble.expert_share:
        yield "ensemble.expert_share: should be 0, since there is no expert"
    pool = min(queries.per_round, queries.budget) * queries.pool_factor
    for key, pairs in {"budget": queries.budget, "per_round x pool_factor": pool}.items():
        if 2 * pairs * queries.segment_length > MAX_SAMPLES:
            yield f"queries: 2 x {key} x segment_length should be at most {MAX_SAMPLES:,}"


def _adaptations(request: Request, sections: Collection[str]) -> dict[str, Any]:
    found = adaptations(request.params, request.given)
    return {
        trait: {k: x for k, x in changes.items() if k in sections}
        for trait, changes in found.items()
        if trait not in ("has_aims", "gait")  # Those settings need aims or an expert.
    }


def shares(request: Request) -> Shares:
    values = request.config.model_dump(exclude={"learners": True, "optimize": _ONLY_MILO})
    keys = {"ensemble": ["ensemble"], "train": _TRAINING}
    own = split_settings(request, values, evaluate=["evaluation"], **keys)
    for stage, sections in keys.items():
        own[stage]["adaptations"] = _adaptations(request, sections)
    own["train"]["baseline"] = request.params.baselines.cloning()["bc_expert"].model_dump()
    own["reward"] = base_share(request) | {"online": {key: values[key] for key in _ASKING}}
    clones = [*beside_policy(request, "bc_preferred"), policy_path("bc_offline")]
    return with_logs(request, own, clones)


METHOD = offline_method(
    package=__package__,
    title="Preferences between logged clips, inside a model",
    needs=("logs",),
    config=OPRLConfig,
    stages={
        "reward": "runtime.labelling.logged_stage:learn_reward_with_labeller",
        "ensemble": "methods.milo.ensemble:fit_ensemble",
        "train": ".recipe:train",
        "evaluate": "methods.common.evaluate:evaluate_offline",
    },
    shares=shares,
    results=results,
    usual_learner="npg",
    shared_presets=(LABELLERS,),
    traits=lambda config, learner: [config.teacher],
    conflicts=conflicts,
)
