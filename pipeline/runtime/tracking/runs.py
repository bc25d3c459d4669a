"""MLflow runs, which are written in batches."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from ...core.files import atomic_path, read_record
from ...project import layout
from ...project.validation import flatten
from ..driver.process import uninterrupted
from ..locks import is_held
from .stage_log import Entry, waiting_records
from .store import open_experiment
from .store_location import RUN_NOTE

STAGE_EXPERIMENT = "understudy-stages"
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
    def __init__(self, client: MlflowClient, run_id: str):
        self._client, self.id = client, run_id
        self._pending: list[Metric] = []

    def add(self, entries: Iterable[Entry]) -> None:
        """Keep these metrics until the next flush. MLflow takes only those that are numbers."""
        for metrics, step, prefix, timestamp in entries:
            values = flatten(metrics, prefix).items()
            numbers = ((key, x) for key, x in values if isinstance(x, int | float))
            self._pending += [Metric(_legal(key), x, timestamp, step) for key, x in numbers]

    def attach(self, path: Path) -> None:
        """Store a file or a folder with the run."""
        self._client.log_artifact(self.id, str(path))

    def flush(self) -> None:
        # An interrupted write can keep SQLite's lock, and then the run could not be closed.
        with uninterrupted():
            self._client.log_batch(self.id, metrics=self._pending)
            self._pending = []

    def finish(self, status: str = "FINISHED", end_time: int | None = None) -> None:
        self.flush()
        self._client.set_terminated(self.id, status, end_time)


def start_run(
    client: MlflowClient,
    experiment_id: str,
    name: str,
    params: Mapping[str, object],
    tags: dict[str, str],
    start_time: int,
) -> Run:
    run_id = client.create_run(experiment_id, start_time, tags, name).info.run_id
    client.log_batch(run_id, params=list(_as_params(params)))
    return Run(client, run_id)


def _start_stage_run(client: MlflowClient, experiment_id: str, record: Mapping[str, Any]) -> Run:
    stage, started = record["stage"], record["times"][0]
    tags = {"stage": stage, "dvc_experiment": record["experiment"], _KEY_TAG: record["key"]}
    tags["understudy.project"] = layout.project_id()
    return start_run(client, experiment_id, stage, record["params"], tags, started)


def _close_dead_runs(client: MlflowClient, experiment_id: str) -> None:
    """Mark this project's stage runs as killed if their process has gone without closing them."""
    query = f"attributes.status = 'RUNNING' and tags.`understudy.project` = '{layout.project_id()}'"
    for run in client.search_runs([experiment_id], query):
        # Its status is read again, since it may have finished after the search.
        if (
            not is_held(run.data.tags[_KEY_TAG])
            and client.get_run(run.info.run_id).info.status == "RUNNING"
        ):
            client.set_terminated(run.info.run_id, "KILLED")


def _write_note(note: Path, run: Run) -> None:
    with atomic_path(note) as partial:
        partial.write_text(run.id)


def open_stage_run(record: Mapping[str, Any], note: Path) -> Run:
    """Continue the run whose id is in `note`, or else start one and write its id there."""
    client, experiment_id = open_experiment(STAGE_EXPERIMENT)
    _close_dead_runs(client, experiment_id)
    with suppress(OSError, ValueError, MlflowException):  # The run may be in another store.
        if client.get_run(earlier := note.read_text()).info.lifecycle_stage == "active":
            client.update_run(earlier, "RUNNING")
            return Run(client, earlier)
    _write_note(note, run := _start_stage_run(client, experiment_id, record))
    return run


def send_stage_runs() -> None:
    """Send the stage runs that wait on disk to MLflow. The caller must hold `outbox_lock`."""
    client, experiment_id = open_experiment(STAGE_EXPERIMENT)
    for path in waiting_records():
        run = _start_stage_run(client, experiment_id, record := read_record(path))
        run.add(record["entries"])
        status = record.get("status", "FINISHED")
        folder = layout.local_folder("stages") / record["key"]
        with uninterrupted():
            if status != "FINISHED" and folder.is_dir():
                _write_note(folder / RUN_NOTE, run)
            run.finish(status, record["times"][1])
            path.unlink()
    _close_dead_runs(client, experiment_id)
