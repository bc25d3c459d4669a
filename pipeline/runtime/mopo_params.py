"""MOPO's params: the task and the data as in the main pipeline, and the rest from its own file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..methods.model_based_config import MOPOConfig
from .online_params import Shares, require_learners
from .params import Params
from .settings import check_device, code_digests
from .validation import validate

MOPO_PARAMS = Path("stages/mopo/params.yaml")
# Of SAC's keys, those of the online loop.
_UNUSED = {"sac": {"updates_per_step", "warmup_steps", "buffer_size"}, "learners": True}


def mopo_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    config = validate(MOPOConfig, MOPO_PARAMS, given)
    require_learners(config.learners, MOPOConfig, MOPO_PARAMS)
    check_device(params.device)
    shared = params.model_dump(include={"task", "seed", "device", "threads", "system"})
    base = {"method": "mopo-sac", "learner": "sac", **shared, "code": code_digests(params)}
    trained = dict(values := config.model_dump(exclude=_UNUSED))  # type: ignore[arg-type]
    model, evaluation = (
        {"model": trained.pop("model")},
        {x: trained.pop(x) for x in ("evaluation", "plans", "mppi")},
    )
    evaluation["branches"] = values["branches"]
    shares = {
        "all": base | params.model_dump(include={"data"}) | {"online": values},
        "ensemble": base | model,
        "train": base | {"online": trained},
        "evaluate": base
        | evaluation
        | {"env_steps": 0}
        | params.evaluate.model_dump(include={"expert_return"}),
    }
    return {"sac": shares}
