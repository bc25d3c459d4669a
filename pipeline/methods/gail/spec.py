"""GAIL."""

from dataclasses import replace

from ..common.template import IMITATING, beside_policy, learning_shares, with_demonstrations
from ..spec import Request, Shares
from .config import GAILConfig


def shares(request: Request) -> Shares:
    own = learning_shares(request, prepare=["demonstrations"], baseline=["cloning"])
    return with_demonstrations(request, own, beside_policy(request, "bc_expert"))


METHOD = replace(
    IMITATING,
    package=__package__,
    title="Adversarial imitation",
    config=GAILConfig,
    stages={
        "prepare": "methods.common.demonstrations:prepare_demonstrations",
        "baseline": ".baseline:clone_expert",
        **IMITATING.stages,
    },
    shares=shares,
)
