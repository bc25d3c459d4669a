"""A learned model with its task and its recordings, and the one file that stores them."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..core.task import Task
from ..core.types import Demonstrations, Transitions, thinned
from ..dynamics.ensemble import Ensemble
from ..dynamics.probabilistic import ProbabilisticEnsemble
from ..dynamics.termination import EndClassifier
from ..nets.weights import StoredModule
from ..offline.config import Goal
from ..offline.objectives.aims import Columns
from ..offline.problem import Problem
from .step import ModelStep

_NETS = {x.kind: x for x in (Ensemble, ProbabilisticEnsemble, EndClassifier)}
_RECORDINGS = {"logs": Transitions, "holdout": Transitions, "expert": Demonstrations}
_FLAGS = "terminated", "truncated", "has_successor"
_ROWS = 2000


class _File(StoredModule):
    """The networks and the recordings as one module, which safetensors can store."""

    kind = "plant_model"

    def __init__(self, generator: torch.Generator, **config: Any):
        super().__init__(**config)
        self.nets = nn.ModuleDict(
            {
                name: _NETS[kind](**settings, generator=generator)
                for name, (kind, settings) in config["nets"].items()
            }
        )
        for name, shape in config["shapes"].items():
            dtype = torch.bool if name.endswith(_FLAGS) else torch.float32
            self.register_buffer(name, torch.empty(shape, dtype=dtype))


@dataclass(frozen=True)
class Plant:
    ensemble: Ensemble
    problem: Problem
    delay: int | None = None  # A command shows after this many steps, if the logs tell.
    seed: int = 0  # The run's scorecard used it, so the model's gives the same figures.

    @property
    def task(self) -> Task:
        return self.problem.task

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.task)

    @cached_property
    def limits(self) -> Tensor:
        """Return where a free run stops, which is a whole range beyond the recordings."""
        low, high = self.problem.ranges.aminmax(dim=0)
        return self.ensemble.saturate(torch.stack([2 * low - high, 2 * high - low]))

    @cached_property
    def step(self) -> ModelStep:
        """Return the model's step in float64, so that small differences give derivatives."""
        return ModelStep(self.ensemble, self.limits).double()

    @cached_property
    def typical_changes(self) -> Tensor:
        """Measure the standard deviation of each observation's change in a logged step."""
        return self.ensemble.recorded_changes(thinned(self.problem.logs, _ROWS)).std(0)

    def centred(self, observations: Tensor) -> Tensor:
        """Convert from the user's units. Unlike `Centring`, this does not round to float32."""
        return (observations - self.columns.origins) / self.columns.units

    def restored(self, observations: Tensor) -> Tensor:
        return observations * self.columns.units + self.columns.origins

    def save(self, path: Path) -> None:
        nets: Mapping[str, Any] = {"ensemble": self.ensemble, "ends": self.task.ends}
        nets = {name: x for name, x in nets.items() if isinstance(x, StoredModule)}
        tables = {
            f"{name}_{field}": column
            for name in _RECORDINGS
            for field, column in getattr(self.problem, name).columns().items()
        }
        file = _File(
            torch.Generator(),
            nets={name: (x.kind, x.config) for name, x in nets.items()},
            shapes={name: list(x.shape) for name, x in tables.items()},
            task=self.task.record(),
            goal=self.problem.goal.model_dump(exclude={"function"}),
            closed_loop_steps=self.problem.closed_loop_steps,
            delay=self.delay,
            seed=self.seed,
        )
        file.nets.update(copy.deepcopy(nets))
        file.load_state_dict(tables, strict=False)
        file.save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        file: Any = _File.load(path)
        config, nets = file.config, dict(file.nets.items())
        recordings: dict[str, Any] = {
            name: kind(*(getattr(file, f"{name}_{x.name}") for x in fields(kind)))
            for name, kind in _RECORDINGS.items()
        }
        task = replace(Task.from_record(config["task"]), ends=nets.get("ends"))
        goal, closed = Goal.model_validate(config["goal"]), config.get("closed_loop_steps")
        problem = Problem(task, **recordings, goal=goal, closed_loop_steps=closed)
        return cls(nets["ensemble"], problem, config["delay"], config["seed"])
