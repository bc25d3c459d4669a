"""MOPO. It takes its data and its baseline from the main pipeline's stages."""

from collections.abc import Iterator

from ...project.layout import policy_path
from ...project.validation import flatten
from ..common.results import offline_results
from ..common.template import offline_method, split_settings, with_logs
from ..spec import Request, Shares
from .config import MOPOConfig

_ONLINE_KEYS = {"updates_per_step", "warmup_steps", "buffer_size"}


def conflicts(request: Request) -> Iterator[str]:
    for key in sorted(_ONLINE_KEYS & {x.removeprefix("sac.") for x in flatten(request.given)}):
        yield f"sac.{key}: only online SAC reads it"


def shares(request: Request) -> Shares:
    values = request.config.model_dump(exclude={"sac": _ONLINE_KEYS, "learners": True})
    evaluated = ["evaluation", "plans", "mppi"]
    own = split_settings(request, values, ensemble=["model"], evaluate=evaluated)
    own["evaluate"]["branches"] = values["branches"]  # The planner takes the same penalty.
    return with_logs(request, own, [policy_path("bc_offline")])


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
    results=lambda outputs: offline_results(outputs, ["ensemble.json"]),
    usual_learner="sac",
    conflicts=conflicts,
)
