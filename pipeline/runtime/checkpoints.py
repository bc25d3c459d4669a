"""Policies saved along the way. They are there to be studied: none becomes the result."""

import math
from pathlib import Path

from ..core.types import Metrics
from ..nets.weights import StoredModule

# File name -> the metric it keeps the best of, and that metric's better direction.
_BEST = {"best_imagined": ("penalised_mmd", -1), "oracle": ("real_return", 1)}


class Checkpoints:
    def __init__(self, folder: Path, every: int):
        self._folder, self._every = folder, every
        self._records = dict.fromkeys(_BEST, -math.inf)

    def offer(self, policy: StoredModule, metrics: Metrics) -> None:
        step = int(metrics["step"])
        names = [f"iteration_{step:06d}"] if step % self._every == 0 else []
        for name, (metric, sign) in _BEST.items():
            if metric in metrics and sign * metrics[metric] > self._records[name]:
                self._records[name] = sign * metrics[metric]
                names.append(name)
        for name in names:
            policy.save(self._folder / f"{name}.safetensors")
