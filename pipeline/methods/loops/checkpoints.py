"""Policies saved along the way. The delivered one, `selected`, owes nothing to a simulator."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ...core.files import copy_file
from ...core.state import Stateful, Training
from ...core.types import Metrics
from ...evaluation.selection import MARGIN
from ...nets.weights import StoredModule

# Each file keeps the best policy by a metric, with that metric's better direction and the margin
# within which a later policy wins.
_BEST = {
    "selected": ("selection_score", 1, MARGIN),
    "best_imagined": ("penalised_mmd", -1, 0.0),
    "oracle": ("real_return", 1, 0.0),
}


def saved_iterations(folder: Path) -> dict[int, Path]:
    return {int(x.stem.split("_")[1]): x for x in sorted(folder.glob("iteration_*.safetensors"))}


class Checkpoints(Stateful):
    """DVC empties `folder` before it resumes a stage, so `spare` holds a copy of each file."""

    state_fields = ("_records",)

    def __init__(self, folder: Path, every: int, spare: Path | None = None):
        self._folder, self._every, self._spare = folder, every, spare
        self._records = dict.fromkeys(_BEST, -math.inf)

    def names(self, metrics: Metrics) -> list[str]:
        step = int(metrics["step"])
        is_due = step % self._every == 0 or "selection_score" in metrics
        names = [f"iteration_{step:06d}"] if is_due else []
        for name, (metric, sign, margin) in _BEST.items():
            if metric in metrics and sign * metrics[metric] > self._records[name] - margin:
                self._records[name] = max(self._records[name], sign * metrics[metric])
                names.append(name)
        return names

    def keep(self, file: str, write: Callable[[Path], None]) -> None:
        for folder in filter(None, (self._spare, self._folder)):
            write(folder / file)

    def offer(self, policy: StoredModule, metrics: Metrics) -> None:
        for name in self.names(metrics):
            self.keep(f"{name}.safetensors", policy.save)

    def restore(self, state: dict[str, Any], device: torch.device | str = "cpu") -> None:
        super().restore(state)
        spares = self._spare.iterdir() if self._spare else ()
        for copy in (x for x in spares if x.suffix in (".safetensors", ".h5")):
            copy_file(copy, self._folder / copy.name)


class Watched(Training):
    """Add measurements to a training's reports, and offer the policy for saving at each."""

    state_fields = ("_training", "_checkpoints")

    def __init__(
        self,
        training: Training,
        policy: StoredModule,
        checkpoints: Checkpoints,
        measure: Callable[[int], Metrics] = lambda _: {},
    ):
        self._training, self._policy = training, policy
        self._checkpoints, self._measure = checkpoints, measure

    def steps(self) -> Iterator[Metrics]:
        for metrics in self._training.steps():
            if metrics:
                metrics |= self._measure(int(metrics["step"]))
                self._checkpoints.offer(self._policy, metrics)
            yield metrics


def snapshot_name(step: float) -> str:
    return f"step_{int(step):010d}"


class Snapshots(Checkpoints):
    def names(self, metrics: Metrics) -> list[str]:
        return [snapshot_name(metrics["step"])] if "real_return" in metrics else []
