"""One MLflow row per experiment, built from files alone, so that cached stages count too.

A row first goes to an outbox in the workspace. If the store is away, any later report sends it.
"""

import os
import re
import shutil
from collections.abc import Mapping
from typing import Any

from ...core.extras import is_from_run
from ...core.files import atomic_path, read_record, write_record
from ...project import layout
from ...project.console import warn
from ...project.curves import read_curves
from ...project.digests import fingerprint
from ..driver.provenance import read_timings
from ..git import baseline_commit
from .stage_log import waiting_records
from .store_location import error_summary, local_row, outbox_lock, shared_uri, table_link

# This is set on a cluster's nodes, whose rows go back to the sweep that started them.
KEEPS_ROWS = "UNDERSTUDY_KEEPS_ROWS"


def _post(row: dict[str, Any], outputs: layout.Outputs) -> None:
    seconds, versions = read_timings(outputs)
    row["metrics"] = {**row["metrics"], "seconds": seconds}
    row["tags"] |= {f"version.{name}": x for name, x in versions.items()}
    folder = layout.local_folder("outbox") / fingerprint(row["identity"])
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(outputs.plots, folder / layout.PLOTS.name)
    if outputs.policy.exists():  # A planner has none.
        shutil.copyfile(outputs.policy, folder / layout.POLICY.name)
    if outputs.page.exists():
        shutil.copyfile(outputs.page, folder / outputs.page.name)
    # This file comes last, since it marks the folder as complete.
    write_record(folder / "row.json", row)


def adopt_rows(files: Mapping[str, bytes]) -> None:
    """Put another folder's outbox into this one's."""
    with outbox_lock():
        for name in sorted(files, key=lambda x: x.endswith("row.json")):
            with atomic_path(path := layout.local_folder("outbox") / name) as partial:
                partial.write_bytes(files[name])
            if path.name == "row.json":
                row = read_record(path)
                row["tags"]["understudy.project"] = layout.project_id()
                write_record(path, row)


def row_name(params: Mapping[str, Any], metrics: Mapping[str, Any], outputs: layout.Outputs) -> str:
    """Name the row after DVC's experiment, or else after the task, the seed and the results."""
    method = f"-{params['method']}" if "method" in params else ""
    if experiment := os.environ.get("DVC_EXP_NAME"):
        return experiment + method  # One experiment may run several learners.
    task = re.sub(r"[^\w-]+", "-", params["task"] or "offline")  # It also names a folder.
    results = fingerprint(params, metrics, read_curves(outputs))
    return f"{task}{method}-seed{params['seed']}-{results[:6]}"


def write_row(
    params: Mapping[str, Any],
    metrics: Mapping[str, Any],
    outputs: layout.Outputs = layout.MAIN,
    origin: Mapping[str, str] | None = None,
) -> str:
    """Add the row unless it is there already. Return the MLflow experiment's id."""
    curves, name = read_curves(outputs), row_name(params, metrics, outputs)
    results = fingerprint(params, metrics, curves)
    commit = baseline_commit()
    # A plain `dvc repro` is no new experiment if any row has its results; a named one always is.
    identity = {"understudy.results": results}
    if "DVC_EXP_NAME" in os.environ:
        identity["understudy.experiment"] = fingerprint(name, commit)

    with outbox_lock():
        if not (experiment_id := local_row(identity)):
            tags = {"mlflow.source.git.commit": commit, "understudy.project": layout.project_id()}
            row = {"name": name, "identity": identity, "tags": tags | dict(origin or {})}
            _post(row | {"params": params, "metrics": metrics, "curves": curves}, outputs)
        elif not any(layout.local_folder("outbox").iterdir()) and not waiting_records():
            return experiment_id
        if KEEPS_ROWS in os.environ:
            return ""
        from .outbox import deliver  # MLflow takes seconds to import.

        return deliver()


def track(
    params: Mapping[str, Any],
    metrics: Mapping[str, Any],
    outputs: layout.Outputs = layout.MAIN,
    origin: Mapping[str, str] | None = None,
) -> str:
    """Write the row, and only warn if that fails. Return the link or command that shows it."""
    try:
        experiment_id = write_row(params, metrics, outputs, origin)
    except Exception as error:  # The results are safe in files, whatever the store raises.
        warn(f"the MLflow row was not written; the next run will try again: {error_summary(error)}")
        return "not recorded"
    if (uri := shared_uri()) and uri.startswith(("http:", "https:")):
        return table_link(uri, experiment_id)
    return "./run understudy ui" if is_from_run() else "understudy ui"
