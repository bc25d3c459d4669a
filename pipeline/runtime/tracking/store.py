"""Open the MLflow store, which is SQLite in the project unless MLFLOW_TRACKING_URI is set."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from ...core.files import atomic_path
from . import store_location
from .store_location import shared_uri, sqlite_uri

STORE_VERSION = "1"
_VERSION_TAG = "understudy.version"
# Otherwise MLflow takes an experiment for one of generative AI, and shows traces instead of runs.
AS_MODEL_TRAINING = {"mlflow.experimentKind": "custom_model_development"}


def _follow_move(database: Path, experiment: Experiment, location: str) -> None:
    """MLflow stores absolute artifact paths and has no call to change them."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        values = {"new": location, "id": experiment.experiment_id}
        connection.execute(
            "UPDATE experiments SET artifact_location = :new WHERE experiment_id = :id", values
        )
        connection.execute(
            "UPDATE runs SET artifact_uri = :new || '/' || run_uuid || '/artifacts' "
            "WHERE experiment_id = :id",
            values,
        )


def _find_or_create(client: MlflowClient, name: str, location: str | None) -> Experiment:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        tags = {_VERSION_TAG: STORE_VERSION} | AS_MODEL_TRAINING
        try:
            return client.get_experiment(client.create_experiment(name, location, tags))
        except MlflowException:
            # On a shared server, another worker may have just made it.
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment


def create_store() -> None:
    """Create the project's store, which takes seconds, unless it exists or a shared one is set."""
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    # It would print the traceback of each database fault that it also raises.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    if shared_uri():
        return
    # MLflow's first-use migration survives neither a second process nor an interrupt.
    with FileLock(f"{(database := store_location.database())}.lock"):
        if not database.exists():
            with atomic_path(database) as partial:
                MlflowClient(sqlite_uri(partial)).search_experiments(max_results=1)


def open_experiment(name: str) -> tuple[MlflowClient, str]:
    """Return a client, and the id of the MLflow experiment with this name."""
    create_store()
    if uri := shared_uri():
        client = MlflowClient(uri)
        return client, _find_or_create(client, name, None).experiment_id
    database, location = store_location.database(), store_location.artifact_location(name)
    with FileLock(f"{database}.lock"):
        client = MlflowClient(sqlite_uri(database))
        experiment = _find_or_create(client, name, location)
        if experiment.artifact_location != location:
            _follow_move(database, experiment, location)
    return client, experiment.experiment_id
