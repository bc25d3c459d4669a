"""Measure the final policy beside random actions, and count the feedback that it took."""

from ...core.preferences import Preferences
from ...datasets.store import read_batch
from ..common.evaluate import measure
from ..stage import Stage
from .files import preferences_path


def evaluate(stage: Stage) -> None:
    asked = read_batch(preferences_path(stage.outputs), Preferences)
    stage.write_metrics(stage.outputs.metrics, measure(stage) | asked.counts())
