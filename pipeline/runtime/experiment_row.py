"""One MLflow row per experiment, built from files alone, so that cached stages count too.

A row first goes to an outbox in the workspace. If the store is away, any later report sends it.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..core.files import atomic_path, read_record, write_record
from . import layout
from .console import warn
from .curves import read_curves
from .digests import file_digest, fingerprint, tree_digests
from .dvc_files import MAIN, stage_bodies
from .git import git_output
from .provenance import read_timings
from .store_location import EXPERIMENT, brief, local_row, shared_uri, table_link

__all__ = ["EXPERIMENT", "code_tag", "data_tags", "track", "write_row"]
# Set on a cluster's nodes, whose rows go back to the sweep that started them.
KEEPS_ROWS = "UNDERSTUDY_KEEPS_ROWS"


def code_tag(pipeline: Path, own_code: object) -> dict[str, str]:
    """Of the code that a pipeline's results depend on, and of the user's own."""
    bodies = [
        body
        for name, body in stage_bodies(pipeline).items()
        if name not in ("validate", "plot", "report")
    ]
    code = {dep for body in bodies for dep in body.get("deps", ()) if dep.endswith(".py")}
    return {"understudy.code": fingerprint(tree_digests(code), own_code)[:8]}


def data_tags() -> dict[str, str]:
    """What the main pipeline's `prepare` read."""
    settings = read_record(layout.SETTINGS / "prepare.json")
    supplied = settings["sha256"]
    tags = {
        f"data.{role}.sha256": supplied.get(role) or file_digest(layout.COLLECTED / f"{role}.h5")
        for role in ("offline", "expert")
    }
    summary = read_record(layout.DATA_SUMMARY)
    tags |= {
        f"data.{x}.env_id": summary[x]["env_id"]
        for x in ("offline", "expert")
        if summary[x]["env_id"]
    }
    return tags


def _origin_tags() -> dict[str, str]:
    return data_tags() | code_tag(MAIN, read_record(layout.SETTINGS / "prepare.json").get("code"))


def _post(row: dict[str, Any], outputs: layout.Outputs) -> None:
    seconds, versions = read_timings(outputs)
    row["metrics"] = {**row["metrics"], "seconds": seconds}
    row["tags"] |= {f"version.{name}": x for name, x in versions.items()}
    folder = layout.local_folder("outbox") / fingerprint(row["identity"])
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(outputs.plots, folder / layout.PLOTS.name)
    if outputs.policy.exists():  # A planner has none.
        shutil.copyfile(outputs.policy, folder / layout.POLICY.name)
    # Last, since it marks the folder as complete.
    write_record(folder / "row.json", row)


def adopt_rows(files: Mapping[str, bytes]) -> None:
    """Put another folder's outbox into this one's."""
    with FileLock(layout.local_folder("locks") / "outbox"):
        for name in sorted(files, key=lambda x: x.endswith("row.json")):
            with atomic_path(path := layout.local_folder("outbox") / name) as partial:
                partial.write_bytes(files[name])
            if path.name == "row.json":
                row = read_record(path)
                row["tags"]["understudy.project"] = layout.project_id()
                write_record(path, row)


def write_row(
    params: Mapping[str, Any],
    metrics: Mapping[str, Any],
    outputs: layout.Outputs = layout.MAIN,
    origin: Mapping[str, str] | None = None,
) -> str:
    """Add the row unless it is there already. Returns the MLflow experiment's id."""
    curves, name = read_curves(outputs), os.environ.get("DVC_EXP_NAME")
    method = f"-{params['method']}" if "method" in params else ""
    name = name and name + method  # One experiment may run several learners.
    results = fingerprint(params, metrics, curves)
    commit = os.environ.get("DVC_EXP_BASELINE_REV") or git_output("rev-parse", "--verify", "HEAD")
    # A plain `dvc repro` is no new experiment if any row has its results; a named one always is.
    identity = {"understudy.results": results}
    if name:
        identity["understudy.experiment"] = fingerprint(name, commit)

    with FileLock(layout.local_folder("locks") / "outbox"):
        if not (experiment_id := local_row(identity)):
            name = (
                name or f"{params['task'] or 'offline'}{method}-seed{params['seed']}-{results[:6]}"
            )
            tags = {"mlflow.source.git.commit": commit, "understudy.project": layout.project_id()}
            _post(
                {
                    "name": name,
                    "identity": identity,
                    "tags": tags | dict(origin or _origin_tags()),
                    "params": params,
                    "metrics": metrics,
                    "curves": curves,
                },
                outputs,
            )
        elif not any(layout.local_folder("outbox").iterdir()):
            return experiment_id
        if KEEPS_ROWS in os.environ:
            return ""
        from .outbox import deliver  # Only now: MLflow takes seconds to import.

        return deliver()


def track(
    params: Mapping[str, Any],
    metrics: Mapping[str, Any],
    outputs: layout.Outputs = layout.MAIN,
    origin: Mapping[str, str] | None = None,
) -> str:
    """`write_row`, with a warning for a fault. Returns where to look."""
    try:
        experiment_id = write_row(params, metrics, outputs, origin)
    except Exception as error:  # The results are safe in files, whatever the store raises.
        warn(f"the MLflow row was not written; the next run will try again: {brief(error)}")
        return "not recorded"
    if (uri := shared_uri()) and uri.startswith(("http:", "https:")):
        return table_link(uri, experiment_id)
    return "./run understudy ui (or ./run mlflow ui)"
