"""Measure the final policy beside cloning, random actions and the demonstrations."""

import sys

from pipeline.nets.policy import read_policy
from pipeline.runtime.stage import Stage
from stages.gail.settings import baseline_path, run_gail_stage
from stages.online.evaluate import measure, with_scores


def main(stage: Stage) -> None:
    metrics = measure(stage, bc_expert=read_policy(baseline_path(stage.outputs)))
    stage.write_metrics(stage.outputs.metrics, with_scores(stage, metrics))


if __name__ == "__main__":
    run_gail_stage("evaluate", main, sys.argv[1])
