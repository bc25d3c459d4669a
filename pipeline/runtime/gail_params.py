"""GAIL's params: the task and `data.expert` from params.yaml, and the rest from its own file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..methods.gail_config import GAILConfig
from .digests import fingerprint
from .online_params import Shares, listed_learners
from .params import Params
from .settings import data_digest, teacher_digests

GAIL_PARAMS = Path("stages/gail/params.yaml")


def expert_source(params: Params) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that say where the demonstrations are, and those that hash them."""
    digest = (
        data_digest("expert", params.data.expert)
        if params.data.expert
        else fingerprint(teacher_digests(params, ["expert"]))
    )
    data = params.data.model_dump(include={"expert", "columns", "mask"})
    return {"data": data}, {"sha256": digest}


def gail_settings(params: Params, given: Mapping[str, Any]) -> dict[str, Shares]:
    learners, settings = list(listed_learners(GAILConfig, params, given, GAIL_PARAMS)), {}
    data, digest = expert_source(params)
    for name, config, shares in learners:
        base, drawn = shares.pop("base"), config.model_dump(include={"demonstrations"})
        shares["all"] |= data
        shares["prepare"] = base | data | drawn | digest
        shares["baseline"] = base | config.model_dump(include={"cloning"})
        shares["evaluate"]["expert_return"] = params.evaluate.expert_return
        settings[name] = shares
    return settings
