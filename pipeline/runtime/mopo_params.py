"""MOPO's params: the task and the data as in the main pipeline, and the rest from its own file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import UnderstudyError
from ..methods.model_based_config import MOPOConfig
from .online_params import Shares, require_learners
from .params import Params
from .settings import check_device, code_digests
from .validation import flatten, validate

MOPO_PARAMS = Path("stages/mopo/params.yaml")
_ONLINE_KEYS = {"updates_per_step", "warmup_steps", "buffer_size"}  # of SAC


def mopo_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    config = validate(MOPOConfig, MOPO_PARAMS, given)
    require_learners(config.learners, MOPOConfig, MOPO_PARAMS)
    if unread := _ONLINE_KEYS & {key.removeprefix("sac.") for key in flatten(given)}:
        raise UnderstudyError(f"{MOPO_PARAMS}: sac.{min(unread)}: only online SAC reads it")
    check_device(params.device)
    shared = params.model_dump(include={"task", "seed", "device", "threads", "system"})
    base = {"method": "mopo-sac", "learner": "sac", **shared, "code": code_digests(params)}
    trained = dict(values := config.model_dump(exclude={"sac": _ONLINE_KEYS, "learners": True}))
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
