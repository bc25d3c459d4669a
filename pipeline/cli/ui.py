"""`understudy ui`."""

import os
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Annotated

from typer import Option

from ..core.errors import UnderstudyError
from ..project import layout
from ..runtime.tracking.stage_log import mark_watched
from ..runtime.tracking.store_location import (
    EXPERIMENT,
    TABLE_PAGE,
    database,
    explaining_faults,
    outbox_lock,
    shared_uri,
    sqlite_uri,
    table_link,
)

_HOST, _USUAL_PORTS = "127.0.0.1", range(5000, 5100)
# By default the server also starts job runners and fetches a model catalogue from the network.
_QUIET_SERVER = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError:
        return False
    return True


def _answers(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def _plugin_folder() -> Path:
    """Write the entry point by which MLflow finds our app, since `./run` installs no package."""
    record = layout.local_folder("ui/understudy_ui-0.dist-info")
    (record / "METADATA").write_text("Name: understudy-ui\nVersion: 0\n")
    app = f"{layout.PACKAGE}.runtime.tracking.ui_app:app"
    (record / "entry_points.txt").write_text(f"[mlflow.app]\nunderstudy = {app}\n")
    return record.parent


def ui(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="[default: the first free from 5000]")
    ] = None,
) -> None:
    """Start the MLflow UI on loopback, and print the link to the comparison table."""
    layout.require_project()
    from ..runtime.tracking.runs import send_stage_runs
    from ..runtime.tracking.store import open_experiment
    from ..runtime.tracking.views import save_view

    with explaining_faults():
        client, experiment_id = open_experiment(EXPERIMENT)
        save_view(client, experiment_id)
        with outbox_lock():
            send_stage_runs()
    store = shared_uri() or sqlite_uri(database())
    if store.startswith(("http:", "https:")):
        print(f"MLFLOW_TRACKING_URI names a server. Its table: {table_link(store, experiment_id)}")
        return
    if not (port := next(filter(_is_free, [port] if port else _USUAL_PORTS), None)):
        raise UnderstudyError("that port is in use: choose another with --port")

    options = f"--host {_HOST} --port {port} --workers 1 --app-name understudy"
    command = [sys.executable, "-m", "mlflow", "server", *options.split()]
    path = os.pathsep.join(filter(None, [str(_plugin_folder()), os.environ.get("PYTHONPATH")]))
    environment = os.environ | _QUIET_SERVER
    environment |= {"MLFLOW_BACKEND_STORE_URI": store, "PYTHONPATH": path}
    with (layout.local_folder() / f"ui-{port}.log").open("w") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.2)
        if server.poll() is None:
            print(f"http://{_HOST}:{port}{TABLE_PAGE}\nCtrl-C stops it.", flush=True)
        while server.poll() is None:
            mark_watched()
            time.sleep(1)
        raise UnderstudyError(f"the MLflow server stopped; {log.name} says why")
    except KeyboardInterrupt:
        pass
    finally:
        server.terminate()
        server.wait()
