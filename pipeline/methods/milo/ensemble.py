"""Train the dynamics ensemble, and measure it on the held-out episodes."""

from collections.abc import Iterable
from typing import Any

from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Metrics, Transitions
from ...datasets.store import read_batch
from ...dynamics.config import EnsembleConfig
from ...dynamics.ensemble import Ensemble
from ...dynamics.errors import open_loop_errors
from ...offline.model import fit_model
from ...project import layout
from ...project.curves import write_curve
from ..common.elites import fit_elites
from ..stage import Stage


def fit_ensemble(stage: Stage) -> None:
    config = stage.config("ensemble", EnsembleConfig)
    task, metrics = Task.load(stage.root / layout.TASK), dict[str, Any]()
    logs, holdout = (
        read_batch(stage.root / x, Transitions, stage.device)
        for x in (layout.TRAIN, layout.HOLDOUT)
    )

    def drive(label: str, loop: Iterable[Metrics], steps: int) -> None:
        (stage.train if label == "ensemble" else stage.follow)(label, loop, steps)

    model: Ensemble
    if config.kind == "probabilistic":
        model, metrics = fit_elites(stage, logs, holdout, config.probabilistic, task.window)
        model.measure_sensor_noise(holdout)
    else:
        statistics = Statistics.load(stage.root / layout.STATISTICS)
        generators = stage.weights_generator("model"), stage.generator("batches")
        expert = read_batch(stage.root / layout.EXPERT, Demonstrations, stage.device)
        model = fit_model(task, logs, holdout, expert, statistics, config, *generators, drive)
    model.save(stage.outputs.ensemble)

    errors = open_loop_errors(model, holdout, stage.generator("windows"))
    write_curve("model_error", errors, outputs=stage.outputs)
    summary = {"one_step": errors[0]["model"], "multi_step": errors[-1]["model"]}
    stage.write_metrics(
        stage.outputs.reports / "ensemble.json", {"holdout_error": summary, **metrics}
    )
