"""Measure the best policy beside the first and the last, random actions and the demonstrations."""

from ...nets.policy import read_policy
from ...project.curves import read_curves
from ..common.evaluate import measure, with_scores
from ..stage import Stage


def evaluate(stage: Stage) -> None:
    others = {x: read_policy(stage.outputs.policy.with_stem(x)) for x in ("last", "first")}
    steps = int(read_curves(stage.outputs)["train"][-1]["env_steps"])
    metrics = measure(stage, **others) | {"env_steps": steps}
    stage.write_metrics(stage.outputs.metrics, with_scores(stage, metrics))
