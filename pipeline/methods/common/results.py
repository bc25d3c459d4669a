"""The result of one learner's run, from its files."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.files import read_json, read_record
from ...evaluation.table import online_table
from ...project.layout import Outputs
from ..spec import Results


def sampling_advice(metrics: Mapping[str, Any]) -> list[str]:
    """In a deterministic task, one wrong greedy action can repeat for ever."""
    returns, errors = metrics["return"], metrics.get("standard_error", {})
    if "sampled" not in returns:
        return []
    lead, gain = (returns["sampled"] - returns[x] for x in ("policy", "random"))
    if lead <= max(0.2 * abs(gain), 3 * math.hypot(errors["sampled"], errors["policy"])):
        return []
    return [
        f"greedy actions return {returns['policy']:.3g}, but sampled ones "
        f"{returns['sampled']:.3g}. `act` and ONNX are greedy by default. For discrete actions, "
        "use `understudy export --sample` or `act(observation, sample=True)`"
    ]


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
    text = "\n\n".join([f"{title}: {used}", *tables])
    return Results(params, metrics, text, warnings=sampling_advice(metrics))


def imitation_results(outputs: Outputs) -> Results:
    summary = read_record(outputs.expert_summary)
    found = learner_results(outputs, {"expert_pairs": summary["pairs"]})
    return replace(
        found,
        tags={"data.expert.sha256": read_record(outputs.settings / "prepare.json")["sha256"]},
        warnings=[*(f"expert data: {x}" for x in summary["warnings"]), *found.warnings],
    )
