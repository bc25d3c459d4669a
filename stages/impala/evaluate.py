"""Measure the final policy beside random actions, on each level."""

import math
import sys
from statistics import fmean
from typing import Any

from pipeline.methods.impala import level_key
from pipeline.runtime.curves import read_curves
from pipeline.runtime.stage import Stage
from stages.impala.settings import levels_of
from stages.online.evaluate import measure_on
from stages.online.settings import run_online_stage


def _over_levels(each: list[dict[str, Any]]) -> dict[str, Any]:
    """The means of what every level has."""
    means: dict[str, Any] = {}
    for key in (key for key in each[0] if all(key in level for level in each)):
        means[key] = {}
        for who in each[0][key]:
            values = [level[key][who] for level in each]
            is_error = key == "standard_error"
            means[key][who] = math.hypot(*values) / len(each) if is_error else fmean(values)
    return means


def main(stage: Stage) -> None:
    each = {level_key(level): measure_on(stage, level, {}) for level in levels_of(stage)}
    for level in each.values():
        del level["env_steps"]
    curve = read_curves(stage.outputs)["train"]
    metrics = _over_levels(list(each.values())) | {
        "env_steps": stage.settings["env_steps"],
        "policy_lag": fmean(row["policy_lag"] for row in curve),
    }
    stage.write_metrics(
        stage.outputs.metrics, metrics | ({"levels": each} if len(each) > 1 else {})
    )


if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1], "impala")
