"""The result of one learner's run, from its files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.files import read_json, read_record
from ...evaluation.table import online_table
from ...project.layout import Outputs
from ..spec import Results


def learner_results(outputs: Outputs, more_metrics: Mapping[str, Any] | None = None) -> Results:
    params = read_record(outputs.settings / "all.json")
    metrics = read_json(outputs.metrics) | dict(more_metrics or {})
    del params["code"]  # Its row has that as a tag.
    counts = {
        "steps": metrics["env_steps"],
        "more in planning": metrics.get("simulator_steps"),
        "queries": metrics.get("queries"),
        "evaluation episodes": metrics["return"]
        and params["online"].get("evaluation", {}).get("episodes"),
    }
    title = (
        f"{params['method'].upper()} on {params['task'] or 'your system'}, seed {params['seed']}"
    )
    used = ", ".join(f"{x:,.0f} {name}" for name, x in counts.items() if x or name == "steps")
    levels = [f"  {name}\n{online_table(x)}" for name, x in metrics.get("levels", {}).items()]
    tables = levels or [online_table(metrics)]
    return Results(params, metrics, "\n\n".join([f"{title}: {used}", *tables]))


def imitation_results(outputs: Outputs) -> Results:
    summary = read_record(outputs.expert_summary)
    return replace(
        learner_results(outputs, {"expert_pairs": summary["pairs"]}),
        tags={"data.expert.sha256": read_record(outputs.settings / "prepare.json")["sha256"]},
        warnings=[f"expert data: {warning}" for warning in summary["warnings"]],
    )
