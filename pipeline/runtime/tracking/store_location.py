"""Where the MLflow store is, and what can be learned of it without MLflow's slow import."""

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from filelock import BaseFileLock

from ...core.errors import UnderstudyError
from ...project import layout
from ..locks import lock

EXPERIMENT, VIEW, TABLE_PAGE = "understudy", "main", "/table"
RUN_NOTE = "mlflow_run"  # This file in a stage's folder holds the id of its MLflow run.
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


def shared_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def error_summary(error: Exception) -> str:
    """Describe a fault of the store in one line, without credentials."""
    cause = str(error).partition("\n")[0]
    if (uri := shared_uri()) and re.search("Connection|timeout|timed out", cause):
        cause = f"the server at {uri} does not answer"
    return without_credentials(cause)[:300]


@contextmanager
def explaining_faults() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Stores and transports each raise kinds of their own.
        raise UnderstudyError(f"the MLflow store cannot be read: {error_summary(error)}") from None


def database() -> Path:
    return layout.workspace() / "mlflow.db"


def outbox_lock() -> BaseFileLock:
    """Return the lock that is held while rows and stage runs are posted or sent."""
    return lock("outbox")


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def artifact_location(experiment: str) -> str:
    return (layout.workspace() / "mlruns" / experiment).as_uri()


def local_row(tags: Mapping[str, str]) -> str | None:
    """Return the experiment's id if the project's own store has a finished row with these tags."""
    query = (
        """
        SELECT experiment_id FROM runs r JOIN experiments e USING (experiment_id)
        WHERE e.name = ? AND e.artifact_location = ? AND r.status = 'FINISHED'
        AND e.lifecycle_stage = 'active' AND r.lifecycle_stage = 'active'
    """
        + len(tags) * " AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"
    )
    values = [EXPERIMENT, artifact_location(EXPERIMENT), *(x for tag in tags.items() for x in tag)]
    if shared_uri():
        return None
    try:
        with closing(sqlite3.connect(f"{database().as_uri()}?mode=ro", uri=True)) as connection:
            found = connection.execute(query, values).fetchone()
    except sqlite3.Error:
        return None
    return str(found[0]) if found else None


def table_link(server: str, experiment_id: str) -> str:
    page = (
        f"experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
    )
    return f"{without_credentials(server).rstrip('/')}/#/{page}"
