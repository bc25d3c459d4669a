"""Measure the final policy beside cloning, random actions and the demonstrations."""

from ...nets.policy import read_policy
from ..common.evaluate import measure, with_scores
from ..stage import Stage
from .files import baseline_path


def evaluate(stage: Stage) -> None:
    metrics = measure(stage, bc_expert=read_policy(baseline_path(stage.outputs)))
    stage.write_metrics(stage.outputs.metrics, with_scores(stage, metrics))
