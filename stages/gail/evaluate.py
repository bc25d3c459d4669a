"""Measure the final policy beside cloning, random actions and the demonstrations."""

import sys

from pipeline.core.files import read_record
from pipeline.evaluation.returns import score
from pipeline.nets.policy import read_policy
from pipeline.runtime.stage import Stage
from stages.gail.settings import baseline_path, run_gail_stage, summary_path
from stages.online.evaluate import measure


def main(stage: Stage) -> None:
    metrics = measure(stage, bc_expert=read_policy(baseline_path(stage.outputs)))
    returns, given = metrics["return"], stage.settings["expert_return"]
    recorded = read_record(summary_path(stage.outputs))["mean_return"]
    returns["expert"] = recorded if given is None else given
    scores = {name: score(x, returns["random"], returns["expert"]) for name, x in returns.items()}
    stage.write_metrics(stage.outputs.metrics, {"score": scores, **metrics})


if __name__ == "__main__":
    run_gail_stage("evaluate", main, sys.argv[1])
