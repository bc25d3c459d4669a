"""One MLflow row per experiment, built from files alone, so that cached stages count too."""

import hashlib
import json
import os
import subprocess
from collections.abc import Mapping
from typing import Any

from . import layout
from .curves import read_curves
from .mlflow_model import log_policy
from .store import open_experiment
from .tracking import Run

EXPERIMENT = "understudy"


def _fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _git_commit() -> str:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def write_row(params: Mapping[str, Any], metrics: Mapping[str, Any]) -> str:
    """Add the row unless it is there already. Returns the MLflow experiment's id."""
    curves, name = read_curves(), os.environ.get("DVC_EXP_NAME")
    results = _fingerprint(params, metrics, curves)
    commit = os.environ.get("DVC_EXP_BASELINE_REV") or _git_commit()
    # A plain `dvc repro` is no new experiment if any row has its results; a named one always is.
    identity = {"results": results}
    if name:
        identity["experiment"] = _fingerprint(name, commit)

    client, experiment_id = open_experiment(EXPERIMENT)
    query = " and ".join(f"tags.`understudy.{key}` = '{x}'" for key, x in identity.items())
    matches = client.search_runs([experiment_id], query)
    if any(match.info.status == "FINISHED" for match in matches):
        return experiment_id
    for unfinished in matches:
        client.delete_run(unfinished.info.run_id)

    tags = {f"understudy.{key}": x for key, x in identity.items()}
    tags["mlflow.source.git.commit"] = commit
    name = name or f"{params['task'] or 'offline'}-seed{params['seed']}-{results[:6]}"
    run = Run(client, experiment_id, name, params, tags)
    run.log(metrics)
    for label, curve in curves.items():
        for row in curve:
            (_, step), *values = row.items()
            run.log(dict(values), int(step), f"{label}/")
    run.attach(layout.PLOTS)
    log_policy(run, layout.POLICY)
    run.finish()
    return experiment_id
