"""GAIL."""

from dataclasses import replace

from ..common.results import imitation_results
from ..common.template import (
    EXPERT_KEYS,
    ON_SIMULATOR,
    SHARED_KEYS,
    base_share,
    learning_shares,
    with_demonstrations,
)
from ..spec import Request, Shares
from .config import GAILConfig


def shares(request: Request) -> Shares:
    cloning = base_share(request) | request.config.model_dump(include={"cloning"})
    return with_demonstrations(request, learning_shares(request)) | {"baseline": cloning}


METHOD = replace(
    ON_SIMULATOR,
    package=__package__,
    title="Adversarial imitation",
    needs=("expert", "simulator"),
    config=GAILConfig,
    stages={
        "prepare": "methods.common.demonstrations:prepare_demonstrations",
        "baseline": ".baseline:clone_expert",
        "train": ".recipe:train",
        "evaluate": ".evaluate:evaluate",
    },
    shares=shares,
    results=imitation_results,
    reads=(*SHARED_KEYS, *EXPERT_KEYS),
)
