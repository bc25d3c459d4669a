"""What a recipe runs in: settings, device, seeds, progress, checkpoints and live metrics."""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import joblib
import torch

from ...core.config import Config
from ...core.errors import UnderstudyError, blaming
from ...core.files import write_json
from ...core.seeds import derive_seed, make_generator
from ...core.state import Training
from ...core.threads import set_threads
from ...core.types import Metrics
from ...methods.stage import Inputs
from ...project import layout
from ...project.console import progress_bar, say, warn
from ...project.curves import write_curve
from ...project.digests import fingerprint
from .. import CORES
from ..tracking.stage_log import StageLog, curve_entry, now_in_milliseconds
from .provenance import Stopwatch
from .snapshots import read_snapshot, write_snapshot

C = TypeVar("C", bound=Config)
T = TypeVar("T")
# The nets are small: more threads than this cost more than they give.
_MAX_AUTO_THREADS = 8
CHECKPOINT_SECONDS = 5.0
# A state that takes more seconds to store, such as a replay buffer, is stored less often.
_CHECKPOINT_BUDGET = 0.25


def usable_cores() -> int:
    """Count this process's cores, within its share of a cluster or its container's quota."""
    return int(os.environ.get(CORES) or joblib.cpu_count())


def thread_count(settings: Mapping[str, Any]) -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    by_openmp = asked.isdecimal() and CORES not in os.environ and int(asked)
    return int(settings.get("threads") or by_openmp or min(usable_cores(), _MAX_AUTO_THREADS))


@cache
def _has_usable_gpu() -> bool:
    """Try a computation, since torch also reports a GPU that its build has no kernels for."""
    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").add(1).item())
    except (RuntimeError, AssertionError) as error:
        warn(f"PyTorch cannot use the GPU, so the CPU is used: {str(error).splitlines()[0]}")
        return False


def device_name(settings: Mapping[str, Any]) -> str:
    choice: str = settings.get("device", "cpu")
    return ("cuda" if _has_usable_gpu() else "cpu") if choice == "auto" else choice


class Stage:
    """A stage that has a `folder` keeps its checkpoints there, resumes, and logs to MLflow."""

    def __init__(
        self,
        name: str,
        settings: Mapping[str, Any],
        folder: Path | None = None,
        outputs: layout.Outputs = layout.MAIN,
        inputs: Inputs | None = None,
    ):
        self.name, self.settings, self.folder, self.outputs = name, settings, folder, outputs
        self.inputs, self.root = inputs or Inputs(), outputs.root
        self.threads, self.device = thread_count(settings), torch.device(device_name(settings))
        set_threads(self.threads)
        self.tracker = StageLog(name, settings, folder) if folder else None
        self.stopwatch = Stopwatch(folder)

    def config(self, section: str, kind: type[C]) -> C:
        # A user's keys were checked before. A stored run may have some that are gone since.
        return kind.model_validate(self.settings.get(section, {}), extra="ignore")

    def seed(self, purpose: str) -> int:
        return derive_seed(self.settings["seed"], f"{self.name}/{purpose}")

    def generator(self, purpose: str) -> torch.Generator:
        """Return a random generator for this purpose, on the stage's device."""
        return make_generator(self.seed(purpose), "device", self.device)

    def weights_generator(self, purpose: str) -> torch.Generator:
        """Initial weights are drawn on the CPU, so that they are the same on every device."""
        return make_generator(self.seed(purpose), "weights")

    def _load(self, key: str) -> Any:
        return self.folder and read_snapshot(self.folder / f"{fingerprint(key)}.checkpoint")

    def _store(self, key: str, content: object) -> None:
        if self.folder:
            write_snapshot(self.folder / f"{fingerprint(key)}.checkpoint", content)
            self.stopwatch.save()

    def remember(self, key: str, work: Callable[[], T], /) -> T:
        """Run `work` once and checkpoint its result, which must be tensors or plain values."""
        if not (stored := self._load(key)):
            self._store(key, stored := {"result": work()})
        result: T = stored["result"]
        return result

    def follow(self, label: str, progress: Iterable[Metrics], steps: int) -> list[Metrics]:
        """Run a loop to its end, with a progress bar and live metrics. A `Training` resumes."""
        history: list[tuple[int, Metrics]] = []
        training = progress if isinstance(progress, Training) else None
        if training and (stored := self._load(label)):
            training.restore(stored["state"], self.device)
            history = stored["history"]
        done = int(history[-1][1]["step"]) if history else 0
        if done:
            say(f"{label}: resuming from a checkpoint, after step {done} of {steps}")
        published, due_at = 0, time.monotonic() + CHECKPOINT_SECONDS

        def publish() -> None:
            # MLflow gets only what a checkpoint holds, and drops a point that it has already.
            nonlocal published, due_at
            started = time.monotonic()
            if training:
                self._store(label, {"state": training.capture(), "history": history})
            took = time.monotonic() - started
            self._log_curve(label, history[published:])
            pause = CHECKPOINT_SECONDS * max(1, took / _CHECKPOINT_BUDGET)
            published, due_at = len(history), time.monotonic() + pause

        with progress_bar(label, steps, "step", done) as bar, blaming(label):
            for metrics in training.steps() if training else progress:
                if metrics:
                    _check_losses(metrics)
                    history.append((now_in_milliseconds(), metrics))
                    bar.update(int(metrics["step"]) - bar.n)
                if metrics.get("step") == steps or time.monotonic() > due_at:
                    publish()
        self._log_curve(label, history[published:])
        return [metrics for _, metrics in history]

    def train(self, label: str, progress: Iterable[Metrics], steps: int) -> None:
        """Run a loop as `follow` does, and write its curve for the report."""
        columns = () if steps else ["step", "train_loss"]
        write_curve(label, self.follow(label, progress, steps), columns, self.outputs)

    def _log_curve(self, label: str, points: list[tuple[int, Metrics]]) -> None:
        if self.tracker:
            self.tracker.log(curve_entry(label, x, timestamp) for timestamp, x in points)

    def log(self, metrics: Mapping[str, object]) -> None:
        if self.tracker:
            self.tracker.log([(metrics, 0, "", now_in_milliseconds())])

    def write_metrics(self, path: Path, metrics: Mapping[str, object]) -> None:
        write_json(path, metrics)
        self.log(metrics)


def _check_losses(metrics: Metrics) -> None:
    for name, value in metrics.items():
        if name.endswith("loss") and not math.isfinite(value):
            raise UnderstudyError(
                f"{name} is {value} at step {metrics['step']}: lower its learning rate"
            )
