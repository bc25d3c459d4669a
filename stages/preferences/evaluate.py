"""Measure the final policy beside random actions, and count the feedback that it took."""

import sys

from pipeline.core.preferences import Preferences
from pipeline.datasets.store import read_batch
from pipeline.runtime.stage import Stage
from stages.online.evaluate import measure
from stages.online.settings import run_online_stage
from stages.preferences.settings import FAMILY, preferences_path


def main(stage: Stage) -> None:
    asked = read_batch(preferences_path(stage.outputs), Preferences)
    counts = {
        "queries": len(asked),
        "labels": len(asked.answered),
        "equal_labels": int((asked.labels == 0.5).sum()),
    }
    stage.write_metrics(stage.outputs.metrics, measure(stage) | counts)


if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1], FAMILY)
