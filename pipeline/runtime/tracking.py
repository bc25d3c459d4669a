"""MLflow runs that are written in batches. A tracking fault warns and never ends training."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from .console import warn
from .store import open_experiment
from .validation import flatten

STAGE_EXPERIMENT = "understudy-stages"
_FLUSH_SECONDS = 5


class Run:
    def __init__(
        self,
        client: MlflowClient,
        experiment_id: str,
        name: str,
        params: Mapping[str, object],
        tags: Mapping[str, str],
    ):
        self._client = client
        self._id = client.create_run(experiment_id, tags=dict(tags), run_name=name).info.run_id
        client.log_batch(self._id, params=[Param(k, str(v)) for k, v in flatten(params).items()])
        self._pending: list[Metric] = []
        self._flushed_at = time.monotonic()

    def log(self, metrics: Mapping[str, object], step: int = 0, prefix: str = "") -> None:
        now = int(time.time() * 1000)
        values = flatten(metrics, prefix).items()
        self._pending += [Metric(key, x, now, step) for key, x in values if x is not None]
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self._flush()

    def attach(self, folder: Path) -> None:
        self._client.log_artifacts(self._id, str(folder), folder.name)

    def finish(self, status: str = "FINISHED") -> None:
        self._flush()
        self._client.set_terminated(self._id, status)

    def _flush(self) -> None:
        self._client.log_batch(self._id, metrics=self._pending)
        self._pending, self._flushed_at = [], time.monotonic()


class StageLog:
    """The live run of a stage that really executes. It goes quiet at the first fault."""

    def __init__(self, stage: str, params: Mapping[str, object]):
        self._run: Run | None = None
        with self._tolerating_faults():
            tags = {"stage": stage, "dvc_experiment": os.environ.get("DVC_EXP_NAME", "")}
            self._run = Run(*open_experiment(STAGE_EXPERIMENT), stage, params, tags)

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Stores and transports each raise kinds of their own.
            self._run = None
            warn(f"MLflow is not recording this stage, which goes on without it: {error}")

    def log(self, metrics: Mapping[str, object], step: int = 0, prefix: str = "") -> None:
        if self._run:
            with self._tolerating_faults():
                self._run.log(metrics, step, prefix)

    def finish(self, status: str) -> None:
        if self._run:
            with self._tolerating_faults():
                self._run.finish(status)
