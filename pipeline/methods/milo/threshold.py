"""Compute the disagreement threshold, and check that the offline data covers the expert."""

from ...core.files import write_record
from ...core.types import Demonstrations, Transitions
from ...datasets.store import read_batch
from ...dynamics.config import ThresholdConfig
from ...dynamics.coverage import (
    Coverage,
    disagreements,
    negligible,
    threshold_at,
    with_logged_actions,
)
from ...dynamics.stored_ensembles import read_ensemble
from ...project import layout
from ...project.console import warn
from ...project.curves import write_curve
from ..stage import Stage


def find_threshold(stage: Stage) -> None:
    model = read_ensemble(stage.root / layout.ENSEMBLE, stage.device)
    logs = read_batch(stage.root / layout.TRAIN, Transitions, stage.device)
    shown = read_batch(stage.root / layout.EXPERT, Demonstrations, stage.device)
    offline = disagreements(model, logs, stage.remember)
    expert = disagreements(model, with_logged_actions(shown, logs)) if shown else offline[:0]

    config, least = stage.config("threshold", ThresholdConfig), negligible(model, logs)
    threshold = threshold_at(offline, config.quantile, least)
    if len(expert) and config.expert_quantile:
        # Otherwise pessimism would keep the policy from where the expert is known to go.
        threshold = threshold_at(expert, config.expert_quantile, threshold)
    coverage = Coverage.compare(offline, expert, least)
    if warning := coverage.warning():
        warn(warning)

    write_record(stage.root / layout.THRESHOLD, {"threshold": threshold, "warning": warning})
    write_curve("coverage", coverage.curve(), outputs=stage.outputs)
    metrics = {"threshold": threshold, "coverage": coverage.metrics()}
    stage.write_metrics(stage.outputs.reports / "coverage.json", metrics)
