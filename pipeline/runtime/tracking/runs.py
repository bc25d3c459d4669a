"""MLflow runs that are written in batches. A tracking fault warns and never ends training."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from ...core.files import atomic_path, read_record
from ...project import layout
from ...project.console import warn
from ...project.validation import flatten
from ..driver.process import uninterrupted
from ..driver.resume import is_running
from .deferred_log import Entry, curve_entries, now_in_milliseconds, waiting_records
from .store import open_experiment
from .store_location import RUN_NOTE, error_summary

STAGE_EXPERIMENT = "understudy-stages"
_FLUSH_SECONDS = 5
_KEY_TAG = "understudy.resume_key"


def _legal(name: str) -> str:
    """Replace what MLflow refuses in a name: odd characters, and all but a plain relative path."""
    return re.sub(r"[^\w.\- :/]|(?<![^/])[/.]|/$", "_", name)


def _as_params(tree: Mapping[str, object], prefix: str = "") -> Iterator[Param]:
    """Flatten the params, but keep a mapping whole if MLflow would refuse any of its keys."""
    for key, value in tree.items():
        if isinstance(value, Mapping) and all(_legal(str(x)) == str(x) for x in value):
            yield from _as_params(value, f"{prefix}{key}.")
        else:
            yield Param(f"{prefix}{key}", str(value))


class Run:
    """This starts an MLflow run, or continues the one with `run_id`."""

    def __init__(
        self,
        client: MlflowClient,
        experiment_id: str,
        name: str,
        params: Mapping[str, object],
        tags: Mapping[str, str],
        run_id: str | None = None,
        start_time: int | None = None,
    ):
        self._client = client
        if run_id:
            client.update_run(run_id, "RUNNING")
        self.id: str = (
            run_id or client.create_run(experiment_id, start_time, dict(tags), name).info.run_id
        )
        client.log_batch(self.id, params=list(_as_params(params)))
        self._pending: list[Metric] = []
        self._flushed_at = time.monotonic()

    def log(self, metrics: Mapping[str, object], step: int = 0, prefix: str = "") -> None:
        self.add(metrics, step, prefix, now_in_milliseconds())
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()

    def add(self, metrics: Mapping[str, object], step: int, prefix: str, timestamp: int) -> None:
        values = flatten(metrics, prefix).items()
        numbers = ((key, x) for key, x in values if isinstance(x, int | float))
        self._pending += [Metric(_legal(key), x, timestamp, step) for key, x in numbers]

    def add_all(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(*entry)

    def attach(self, folder: Path) -> None:
        self._client.log_artifacts(self.id, str(folder), folder.name)

    def attach_file(self, path: Path) -> None:
        self._client.log_artifact(self.id, str(path))

    def finish(self, status: str = "FINISHED", end_time: int | None = None) -> None:
        self.flush()
        self._client.set_terminated(self.id, status, end_time)

    def flush(self) -> None:
        # An interrupted write can keep SQLite's lock, and then the run could not be closed.
        with uninterrupted():
            self._client.log_batch(self.id, metrics=self._pending)
            self._pending, self._flushed_at = [], time.monotonic()


def close_dead_runs(client: MlflowClient, experiment_id: str) -> None:
    """Mark this project's stage runs as killed if their process has gone without closing them."""
    query = f"attributes.status = 'RUNNING' and tags.`understudy.project` = '{layout.project_id()}'"
    for run in client.search_runs([experiment_id], query):
        # Its status is read again, since it may have finished after the search.
        if (
            not is_running(run.data.tags[_KEY_TAG])
            and client.get_run(run.info.run_id).info.status == "RUNNING"
        ):
            client.set_terminated(run.info.run_id, "KILLED")


def _earlier_run(client: MlflowClient, note: Path) -> str | None:
    """Return the run id in `note`, or None if that run was deleted or is in another store."""
    with suppress(OSError, ValueError, MlflowException):
        info = client.get_run(note.read_text()).info
        return str(info.run_id) if info.lifecycle_stage == "active" else None
    return None


def _stage_tags(stage: str, experiment: str, key: str | None) -> dict[str, str]:
    own = {"understudy.project": layout.project_id(), _KEY_TAG: key} if key else {}
    return {"stage": stage, "dvc_experiment": experiment, **own}


def send_stage_runs() -> None:
    """Send the stage runs that wait on disk to MLflow. The caller must hold `outbox_lock`."""
    client, experiment_id = open_experiment(STAGE_EXPERIMENT)
    for path in waiting_records():
        record = read_record(path)
        (started, ended), stage = record["times"], record["stage"]
        tags = _stage_tags(stage, record["experiment"], record["key"])
        run = Run(client, experiment_id, stage, record["params"], tags, start_time=started)
        run.add_all(record["entries"])
        with uninterrupted():
            run.finish(end_time=ended)
            path.unlink()
    close_dead_runs(client, experiment_id)


class StageLog:
    """The live run of a stage that really executes; a resumed stage keeps its run.

    After a fault it stays quiet until the stage's end, and then tries once more.
    """

    def __init__(
        self,
        stage: str,
        params: Mapping[str, object],
        folder: Path | None = None,
        start_time: int | None = None,
    ):
        self._run: Run | None = None
        self._is_reachable = True
        with self._tolerating_faults():
            client, experiment_id = open_experiment(STAGE_EXPERIMENT)
            tags = _stage_tags(
                stage, os.environ.get("DVC_EXP_NAME", ""), folder.name if folder else None
            )
            if not folder:
                self._run = Run(client, experiment_id, stage, params, tags)
                return
            close_dead_runs(client, experiment_id)
            earlier = _earlier_run(client, note := folder / RUN_NOTE)
            self._run = Run(client, experiment_id, stage, params, tags, earlier, start_time)
            with atomic_path(note) as partial:
                partial.write_text(self._run.id)

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Stores and transports each raise kinds of their own.
            if self._is_reachable:
                warn(f"MLflow is not recording this stage, which goes on: {error_summary(error)}")
            self._is_reachable = False

    def log(self, metrics: Mapping[str, object], step: int = 0, prefix: str = "") -> None:
        if self._run:
            self._run.add(metrics, step, prefix, now_in_milliseconds())

    def log_curve(self, label: str, points: Sequence[tuple[int, Mapping[str, float]]]) -> None:
        """Each point is a timestamp in milliseconds, and metrics that include their `step`."""
        self.log_entries(curve_entries(label, points))

    def log_entries(self, entries: Sequence[Entry]) -> None:
        if self._run and entries:
            self._run.add_all(entries)
            if self._is_reachable:
                with self._tolerating_faults():
                    self._run.flush()

    def finish(self, status: str) -> None:
        if self._run:
            with self._tolerating_faults():
                self._run.finish(status)
