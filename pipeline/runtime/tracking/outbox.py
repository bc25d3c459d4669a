"""Send the rows that wait in the outbox to MLflow, oldest first."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ...core.errors import UnderstudyError
from ...core.files import read_record
from ...project import layout
from ...project.console import warn
from .mlflow_model import log_policy
from .runs import STAGE_EXPERIMENT, send_stage_runs, start_run
from .store import open_experiment
from .store_location import EXPERIMENT, error_summary, outbox_lock
from .views import save_view

_REFUSED = "INVALID_PARAMETER_VALUE"


def _send(client: MlflowClient, experiment_id: str, row: dict[str, Any], folder: Path) -> None:
    def search(tags: dict[str, str]) -> list[Any]:
        query = " and ".join(f"tags.`{key}` = '{x}'" for key, x in tags.items())
        return list(client.search_runs([experiment_id], query))

    outdated = search(row["identity"])
    if any(run.info.status == "FINISHED" for run in outdated):
        return
    tags = row["identity"] | row["tags"]
    if parent := tags.get("understudy.parent.results"):
        found = search({"understudy.results": parent})
        tags["understudy.parent"] = found[0].info.run_name if found else row["params"]["parent"]
    # Its duration is that of its stages, and it ended when it was posted.
    ended = (folder / "row.json").stat().st_mtime_ns // 10**6
    started = ended - round(1000 * row["metrics"]["seconds"]["total"])
    name = tags.pop("mlflow.runName", row["name"])
    run = start_run(client, experiment_id, name, row["params"], tags, started)
    run.add([(row["metrics"], 0, "", ended)])
    for label, curve in row["curves"].items():
        # A curve's first column counts its steps, whatever its name.
        points = (list(point.items()) for point in curve)
        run.add((dict(values), int(step), f"{label}/", ended) for (_, step), *values in points)
    # MLflow's page for comparing runs looks into no folder.
    for file in (*folder.glob(f"{layout.PLOTS.name}/*"), *folder.glob(layout.MAIN.page.name)):
        run.attach(file)
    if (policy := folder / layout.POLICY.name).exists():
        log_policy(run, policy)
    if "understudy.experiment" in tags:
        # `dvc exp run --force` replaces an experiment, and so its row.
        outdated += search({x: tags[x] for x in ("understudy.experiment", "understudy.project")})
    for run_id in {other.info.run_id for other in outdated} - {run.id}:
        client.delete_run(run_id)
    run.finish(end_time=ended)


def deliver() -> str:
    """Return the MLflow experiment's id. The caller must hold `outbox_lock`."""
    client, experiment_id = open_experiment(EXPERIMENT)
    for folder in sorted(layout.local_folder("outbox").iterdir(), key=os.path.getmtime):
        # Without its record, its report was interrupted, and will run again.
        if (record := folder / "row.json").exists():
            try:
                _send(client, experiment_id, read_record(record), folder)
            except (UnderstudyError, MlflowException) as error:
                # An outage ends the delivery. A row that can never go must not hold up the rest.
                if isinstance(error, MlflowException) and error.error_code != _REFUSED:
                    raise
                warn(f"an MLflow row cannot be written, and is dropped: {error_summary(error)}")
            record.unlink()
        shutil.rmtree(folder)
    save_view(client, experiment_id)
    send_stage_runs()
    return experiment_id


def deliver_after_sweep(names: Collection[str]) -> None:
    """Send the waiting rows, and close the sweep's stage runs that a dead node left open."""
    with outbox_lock():
        deliver()
    client, experiment_id = open_experiment(STAGE_EXPERIMENT)
    for run in client.search_runs([experiment_id], "attributes.status = 'RUNNING'"):
        if run.data.tags.get("dvc_experiment") in names:
            client.set_terminated(run.info.run_id, "KILLED")
