"""Train the dynamics ensemble, and measure it on the held-out episodes."""

from ...core.statistics import Statistics
from ...core.task import Task
from ...core.types import Demonstrations, Transitions
from ...core.window import Window
from ...datasets.store import read_batch
from ...dynamics.config import EnsembleConfig
from ...dynamics.ensemble import Ensemble
from ...dynamics.errors import open_loop_errors
from ...dynamics.training import history_for, train_ensemble
from ...project import layout
from ...project.curves import write_curve
from ..common.elites import fit_elites
from ..stage import Stage


def fit_deterministic(
    stage: Stage,
    train: Transitions,
    holdout: Transitions,
    config: EnsembleConfig,
    window: Window | None = None,
) -> Ensemble:
    statistics, weights = (
        Statistics.load(stage.root / layout.STATISTICS),
        stage.weights_generator("model"),
    )
    history = 0 if window else config.history
    history = history_for(statistics, train) if history is None else history
    everyone = config.model_copy(
        update={"members": config.members + config.held_out, "history": history}
    )
    expert = read_batch(stage.root / layout.EXPERT, Demonstrations, stage.device).whole_steps()
    model = Ensemble.for_data(statistics, everyone, weights, window).to(stage.device)
    model.fit_linear_part(train)
    training = train_ensemble(model, train, holdout, config, stage.generator("batches"), expert)
    stage.train("ensemble", training, config.steps)
    return model.hold_out(config.held_out)


def fit_ensemble(stage: Stage) -> None:
    config = stage.config("ensemble", EnsembleConfig)
    train = read_batch(stage.root / layout.TRAIN, Transitions, stage.device)
    holdout = read_batch(stage.root / layout.HOLDOUT, Transitions, stage.device)
    window = Task.load(task).window if (task := stage.root / layout.TASK).exists() else None
    model, metrics = (
        fit_elites(stage, train, holdout, config.probabilistic, window)
        if config.kind == "probabilistic"
        else (fit_deterministic(stage, train, holdout, config, window), {})
    )
    model.measure_sensor_noise(holdout)
    model.save(stage.outputs.ensemble)

    errors = open_loop_errors(model, holdout, stage.generator("windows"))
    write_curve("model_error", errors, outputs=stage.outputs)
    summary = {"one_step": errors[0]["model"], "multi_step": errors[-1]["model"]}
    stage.write_metrics(
        stage.outputs.reports / "ensemble.json", {"holdout_error": summary, **metrics}
    )
