"""Measure the best policy beside the first and the last, random actions and the demonstrations."""

import sys

from pipeline.nets.policy import read_policy
from pipeline.runtime.curves import read_curves
from pipeline.runtime.stage import Stage
from stages.observation.settings import FAMILY, weights_path
from stages.online.evaluate import measure, with_scores
from stages.online.settings import run_online_stage


def main(stage: Stage) -> None:
    others = {x: read_policy(weights_path(stage.outputs, x)) for x in ("last", "first")}
    steps = int(read_curves(stage.outputs)["train"][-1]["env_steps"])
    metrics = measure(stage, **others) | {"env_steps": steps}
    stage.write_metrics(stage.outputs.metrics, with_scores(stage, metrics))


if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1], FAMILY)
