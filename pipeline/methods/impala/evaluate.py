"""Measure the final policy beside random actions, on each level."""

import math
from statistics import fmean
from typing import Any

from ...project.curves import read_curves
from ..common.evaluate import measure
from ..common.recipe import metric_key
from ..stage import Stage
from .recipe import levels_of


def _over_levels(each: list[dict[str, Any]]) -> dict[str, Any]:
    """Average the metrics that every level has."""
    means: dict[str, Any] = {}
    for key in (key for key in each[0] if all(key in level for level in each)):
        means[key] = {}
        for who in each[0][key]:
            values = [level[key][who] for level in each]
            is_error = key == "standard_error"
            means[key][who] = math.hypot(*values) / len(each) if is_error else fmean(values)
    return means


def evaluate(stage: Stage) -> None:
    each = {metric_key(level): measure(stage, level) for level in levels_of(stage)}
    for level in each.values():
        shared = {key: level.pop(key) for key in ("env_steps", "samples")}
    curve = read_curves(stage.outputs)["train"]
    lag = {"policy_lag": fmean(row["policy_lag"] for row in curve)}
    metrics = _over_levels(list(each.values())) | shared | lag
    if len(each) > 1:
        metrics["levels"] = each
    stage.write_metrics(stage.outputs.metrics, metrics)
