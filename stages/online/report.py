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
    counts = {
        "steps": metrics["env_steps"],
        "more in planning": metrics.get("simulator_steps"),
        "queries": metrics.get("queries"),
        "evaluation episodes": metrics["return"]
        and params["online"].get("evaluation", {}).get("episodes"),
    }
    places = {
        "Policy": outputs.policy.exists() and outputs.policy,
        "Data": metrics.get("grades") and outputs.data_sets,
        "Plots": outputs.plots,
        "MLflow": tracked,
    }
    title = (
        f"{params['method'].upper()} on {params['task'] or 'your system'}, seed {params['seed']}"
    )
    used = ", ".join(f"{x:,.0f} {name}" for name, x in counts.items() if x or name == "steps")
    found = "".join(f"  {name:<8}{place}\n" for name, place in places.items() if place)
    levels = [f"  {name}\n{online_table(x)}" for name, x in metrics.get("levels", {}).items()]
    print(f"\n{title}: {used}", *(levels or [online_table(metrics)]), found, sep="\n\n", flush=True)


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
