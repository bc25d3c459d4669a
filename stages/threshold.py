"""Compute the disagreement threshold, and check that the offline data covers the expert."""

from pipeline.core.files import write_record
from pipeline.core.types import Demonstrations, Transitions
from pipeline.datasets.store import read_batch
from pipeline.dynamics.config import ThresholdConfig
from pipeline.dynamics.coverage import Coverage, disagreements, threshold_at, with_logged_actions
from pipeline.dynamics.stored_ensembles import read_ensemble
from pipeline.runtime import layout
from pipeline.runtime.console import warn
from pipeline.runtime.curves import write_curve
from pipeline.runtime.stage import Stage, run_stage


def main(stage: Stage) -> None:
    model = read_ensemble(layout.ENSEMBLE, stage.device)
    logs = read_batch(layout.TRAIN, Transitions, stage.device)
    pairs = with_logged_actions(read_batch(layout.EXPERT, Demonstrations, stage.device), logs)
    offline, expert = disagreements(model, logs, stage.remember), disagreements(model, pairs)

    threshold = threshold_at(offline, stage.config("threshold", ThresholdConfig).quantile)
    coverage = Coverage.compare(offline, expert)
    if warning := coverage.warning():
        warn(warning)

    write_record(layout.THRESHOLD, {"threshold": threshold, "warning": warning})
    write_curve("coverage", coverage.curve())
    metrics = {"threshold": threshold, "coverage": coverage.metrics()}
    stage.write_metrics(layout.REPORTS / "coverage.json", metrics)


if __name__ == "__main__":
    run_stage("threshold", main)
