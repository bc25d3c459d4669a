"""The result of one learner's run, and what is known of its data, from its files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.files import read_json, read_record
from ...evaluation.table import online_table
from ...project import layout
from ...project.digests import file_digest
from ...project.layout import Outputs
from ..spec import Results

_SAMPLES = "  The policy samples its actions, and so do `act`, its ONNX file and its MLflow model."


def data_tags(root: Path = Path()) -> dict[str, str]:
    """Return tags that identify the data which `prepare` read."""
    supplied = read_record(root / layout.SETTINGS / "prepare.json")["sha256"]
    summary, tags = read_record(root / layout.DATA_SUMMARY), {}
    for role in (x for x in ("offline", "expert") if x in summary):
        collected = root / layout.COLLECTED / f"{role}.h5"
        tags[f"data.{role}.sha256"] = supplied.get(role) or file_digest(collected)
        if env_id := summary[role]["env_id"]:
            tags[f"data.{role}.env_id"] = env_id
    return tags


def data_warnings(root: Path, roles: Sequence[str] = ("offline", "expert")) -> list[str]:
    summary = read_record(root / layout.DATA_SUMMARY)
    return [
        f"{role} data: {x}" for role in roles for x in summary.get(role, {}).get("warnings", ())
    ]


def _is_clearly_better(metrics: Mapping[str, Any], other: str) -> bool:
    """Tell whether `other` has a clearly higher return than the delivered policy."""
    returns, errors = metrics["return"], metrics.get("standard_error", {})
    if other not in returns:
        return False
    lead, gain = (returns[other] - returns[x] for x in ("policy", "random"))
    return bool(lead > max(0.2 * abs(gain), 3 * math.hypot(errors[other], errors["policy"])))


def sampling_advice(metrics: Mapping[str, Any]) -> list[str]:
    """Warn where sampled actions clearly beat the delivered greedy ones, or the other way round."""
    samples = bool(metrics.get("samples"))
    own, other = ("sampled", "greedy") if samples else ("greedy", "sampled")
    places = {f"on {name}, ": x for name, x in metrics.get("levels", {}).items()} or {"": metrics}
    return [
        f"{place}{own} actions return {x['return']['policy']:.3g}, but {other} ones "
        f"{x['return'][other]:.3g}. This policy's actions are {own} by default. For discrete "
        f"actions, use `understudy export {'--greedy' if samples else '--sample'}` or "
        f"`act(observation, sample={not samples})`"
        for place, x in places.items()
        if _is_clearly_better(x, other)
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
    levels = [
        f"  {name}\n{online_table(x | {'samples': metrics.get('samples')})}"
        for name, x in metrics.get("levels", {}).items()
    ]
    tables = levels or [online_table(metrics)]
    notes = [_SAMPLES] if metrics.get("samples") else []
    text = "\n\n".join([f"{title}: {used}", *tables, *notes])
    return Results(params, metrics, text, warnings=sampling_advice(metrics))


def imitation_results(outputs: Outputs) -> Results:
    summary = read_record(outputs.expert_summary)
    found = learner_results(outputs, {"expert_pairs": summary["pairs"]})
    return replace(
        found,
        tags={"data.expert.sha256": read_record(outputs.settings / "prepare.json")["sha256"]},
        warnings=[*(f"expert data: {x}" for x in summary["warnings"]), *found.warnings],
    )


def offline_results(
    outputs: Outputs, reports: Sequence[str] = (), roles: Sequence[str] = ("offline", "expert")
) -> Results:
    """Add the metrics of further report files, and the warnings about the data in these roles."""
    more = {key: x for name in reports for key, x in read_json(outputs.reports / name).items()}
    found, root = learner_results(outputs, more), outputs.root
    warnings = [*data_warnings(root, roles), *found.warnings]
    return replace(found, tags=data_tags(root), warnings=warnings)
