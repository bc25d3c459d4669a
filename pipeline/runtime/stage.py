"""The one driver of the stages: settings, device, seeds, progress, logging and errors."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch

from ..core.config import Config
from ..core.files import read_record, write_json
from ..core.seeds import derive_seed, make_generator
from ..core.types import Metrics
from . import layout
from .adaptation import adapted
from .console import progress_bar, run_command
from .curves import write_curve
from .tracking import StageLog

C = TypeVar("C", bound=Config)
# The nets are small: more threads than this cost more than they give.
_MAX_AUTO_THREADS = 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Stage:
    def __init__(self, name: str, settings: Mapping[str, Any]):
        self.name, self.settings = name, settings
        self.threads: int = settings.get("threads") or min(usable_cores(), _MAX_AUTO_THREADS)
        torch.set_num_threads(self.threads)
        self.tracker = StageLog(name, settings)

    def config(self, section: str, kind: type[C]) -> C:
        return kind.model_validate(self.settings.get(section, {}))

    @cached_property
    def device(self) -> torch.device:
        choice = self.settings["device"]
        best = "cuda" if torch.cuda.is_available() else "cpu"
        return torch.device(best if choice == "auto" else choice)

    def seed(self, purpose: str) -> int:
        return derive_seed(self.settings["seed"], f"{self.name}/{purpose}")

    def generator(self, purpose: str) -> torch.Generator:
        """A random stream on the stage's device."""
        return make_generator(self.seed(purpose), "device", self.device)

    def weights_generator(self, purpose: str) -> torch.Generator:
        """Initial weights are drawn on the CPU, so that they are the same on every device."""
        return make_generator(self.seed(purpose), "weights")

    def follow(self, label: str, progress: Iterable[Metrics], steps: int) -> list[Metrics]:
        """Run a training loop to its end, with a progress bar and live metrics."""
        history = []
        with progress_bar(label, steps, "step") as bar:
            for metrics in progress:
                history.append(metrics)
                values = dict(metrics)
                step = int(values.pop("step"))
                self.tracker.log(values, step, f"{label}/")
                bar.update(step - bar.n)
        return history

    def train(self, label: str, progress: Iterable[Metrics], steps: int) -> None:
        """`follow`, and keep the curve for the report."""
        write_curve(label, self.follow(label, progress, steps))

    def write_metrics(self, path: Path, metrics: Mapping[str, object]) -> None:
        write_json(path, metrics)
        self.tracker.log(metrics)


def run_stage(
    name: str,
    main: Callable[[Stage], None],
    read_settings: Callable[[], Mapping[str, Any]] | None = None,
) -> None:
    """By default, the settings are those that the `validate` stage wrote for this one."""

    def command() -> None:
        default = layout.SETTINGS / f"{name}.json"
        stage = Stage(name, read_settings() if read_settings else adapted(read_record(default)))
        status = "FAILED"
        try:
            main(stage)
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            stage.tracker.finish(status)

    run_command(command)
