"""Write one learner's MLflow row, then show the result and where everything is."""

import sys
from pathlib import Path
from typing import Any

from pipeline.core.files import read_json, read_record
from pipeline.evaluation.table import online_table
from pipeline.runtime import layout
from pipeline.runtime.console import run_command, warn
from pipeline.runtime.experiment_row import code_tag, track
from pipeline.runtime.resume import remove_spent_folders


def report(
    family: str, outputs: layout.Outputs, more: dict[str, Any], tags: dict[str, str]
) -> None:
    params, metrics = read_record(outputs.settings / "all.json"), read_json(outputs.metrics) | more
    origin = tags | code_tag(Path("stages", family, "dvc.yaml"), params.pop("code"))
    remove_spent_folders()
    tracked = track(params, metrics, outputs, origin)
    data = f"  Data    {outputs.data_sets}\n" if metrics.get("grades") else ""
    asked = f"{metrics['queries']:,} queries, " if "queries" in metrics else ""
    print(
        f"\n{params['method'].upper()} on {params['task'] or 'your system'}, "
        f"seed {params['seed']}: "
        f"{metrics['env_steps']:,} steps, {asked}{params['online']['evaluation']['episodes']} "
        f"evaluation episodes\n\n{online_table(metrics)}\n\n"
        f"  Policy  {outputs.policy}\n{data}  Plots   {outputs.plots}\n  MLflow  {tracked}\n",
        flush=True,
    )


def report_imitation(family: str, learner: str) -> None:
    outputs = layout.online(learner, family)
    summary = read_record(outputs.expert_summary)
    tags = {"data.expert.sha256": read_record(outputs.settings / "prepare.json")["sha256"]}
    report(family, outputs, {"expert_pairs": summary["pairs"]}, tags)
    for warning in summary["warnings"]:
        warn(f"expert data: {warning}")


def main(learner: str) -> None:
    outputs = layout.online(learner)
    report("online", outputs, {"grades": read_record(outputs.data_sets / "grades.json")}, {})


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
