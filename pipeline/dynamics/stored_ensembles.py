"""Load an ensemble of either kind."""

from pathlib import Path

import torch

from ..nets.weights import stored_kind
from .ensemble import Ensemble
from .probabilistic import ProbabilisticEnsemble


def read_ensemble(path: Path, device: torch.device | str = "cpu") -> Ensemble:
    is_probabilistic = stored_kind(path) == ProbabilisticEnsemble.kind
    return (ProbabilisticEnsemble if is_probabilistic else Ensemble).load(path, device)
