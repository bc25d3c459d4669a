"""Load a policy of any kind."""

from pathlib import Path

import torch

from .actor import Actor
from .policy import CategoricalPolicy, GaussianPolicy
from .squashed import SquashedPolicy
from .state_dependent import StateDependentPolicy
from .tracking_policy import TrackingPolicy
from .weights import stored_kind

_KINDS: dict[str | None, type[Actor]] = {
    x.kind: x for x in (CategoricalPolicy, SquashedPolicy, StateDependentPolicy, TrackingPolicy)
}


def read_actor(path: Path | str, device: torch.device | str = "cpu") -> Actor:
    return _KINDS.get(stored_kind(Path(path)), GaussianPolicy).load(path, device)
