"""One sweep of six tiny experiments: here, on two Ray nodes, and on two of which one is killed.

./run python -m benchmarks.cluster

The experiments are tiny, so that their time is nearly all overhead.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import chdir, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import psutil

from benchmarks.plan import RECORDS
from benchmarks.rig import Rig, kill_tree, rig
from pipeline.cli.init import init
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_record, write_record
from pipeline.project import layout
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.git import git_output
from pipeline.runtime.sweeps.dvc_queue import dvc
from pipeline.runtime.tracking.runs import STAGE_EXPERIMENT
from pipeline.runtime.tracking.store import open_experiment
from pipeline.runtime.tracking.store_location import EXPERIMENT

RECORD = RECORDS / "cluster.json"
_TINY = (
    "task=pendulum threads=1 collect.offline_steps=2000 collect.expert_episodes=2 "
    "ensemble.hidden=[16] ensemble.steps=30 warmstart.steps=20 optimize.iterations=4 "
    "optimize.imagination.episodes=8 evaluate.episodes=2 baselines.bc_expert.steps=20 "
    "baselines.bc_offline.steps=20 baselines.bc_both.steps=20"
)
_VALUES = "reward.penalty_weight=0.1,0.2,0.3,0.5,0.7,0.9"


def _is_evaluating(node: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return any("stages.evaluate" in x.cmdline() for x in node.children(recursive=True))
    return False


def _results() -> dict[str, Any]:
    references = git_output("for-each-ref", "--format=%(refname)", "refs/exps/??/*/*").split()
    runs = {}
    for name in (EXPERIMENT, STAGE_EXPERIMENT):
        client, experiment_id = open_experiment(name)
        runs[name] = [x.info.run_name for x in client.search_runs([experiment_id])]
    metrics = {
        x.rpartition("/")[2]: json.loads(git_output("show", f"{x}:{layout.METRICS}"))
        for x in references
    }
    return {
        "metrics": metrics,
        "experiments": len(references),
        "rows": len(runs[EXPERIMENT]),
        "ensembles": runs[STAGE_EXPERIMENT].count("ensemble"),
        "evaluations": runs[STAGE_EXPERIMENT].count("evaluate"),
    }


def sweep(
    flags: list[str], environment: Mapping[str, str], meanwhile: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    with TemporaryDirectory() as folder, mock.patch.dict(os.environ, environment):
        init(project := Path(folder, "project"))
        with chdir(project):
            dvc("remote", "add", "--local", "--default", "store", f"{folder}/remote")
            command = [sys.executable, "-m", "pipeline.cli", "sweep", *_TINY.split(), _VALUES]
            started = time.monotonic()
            with subprocess.Popen([*command, *flags]) as process:
                while process.poll() is None:
                    meanwhile()
                    time.sleep(0.2)
            if process.returncode:
                raise UnderstudyError("the sweep failed")
            seconds = time.monotonic() - started
            parts = [read_record(x)["seconds"] for x in layout.local_folder("logs").glob("*.json")]
            each = {key: median(x[key] for x in parts) for key in (parts[0] if parts else ())}
            return {"seconds": seconds, "each": each, **_results()}


def on_cluster(kills: bool) -> dict[str, Any]:
    def kill_midway(nodes: Rig) -> None:
        if any(layout.local_folder("logs").iterdir()) and _is_evaluating(nodes.nodes[1]):
            kill_tree(nodes.nodes[1])

    with rig() as nodes:
        nodes.serve_mlflow()
        for _ in range(2):
            nodes.add_node()
        flags = ["--ray", nodes.address]
        return sweep(flags, nodes.environment, lambda: kill_midway(nodes) if kills else None)


def main() -> None:
    for variable in ("DVC_ROOT", "MLFLOW_TRACKING_URI"):
        os.environ.pop(variable, None)
    sweeps = {"cluster": on_cluster(False), "killed": on_cluster(True), "local": sweep([], {})}
    expected = sweeps["local"]["metrics"]
    for result in sweeps.values():
        found = result.pop("metrics")
        result["same_metrics"] = sum(found.get(name) == x for name, x in expected.items())
    write_record(RECORD, sweeps)


if __name__ == "__main__":
    run_command(main)
