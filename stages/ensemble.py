"""Train the dynamics ensemble, and measure it on the held-out episodes."""

from pipeline.core.statistics import Statistics
from pipeline.core.types import Transitions
from pipeline.datasets.store import read_batch
from pipeline.dynamics.config import EnsembleConfig
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.errors import open_loop_errors
from pipeline.dynamics.training import train_ensemble
from pipeline.runtime import layout
from pipeline.runtime.curves import write_curve
from pipeline.runtime.stage import Stage, run_stage
from stages.probabilistic import fit_elites


def fit_deterministic(
    stage: Stage, train: Transitions, holdout: Transitions, config: EnsembleConfig
) -> Ensemble:
    everyone = config.model_copy(update={"members": config.members + config.held_out})
    statistics, weights = Statistics.load(layout.STATISTICS), stage.weights_generator("model")
    model = Ensemble.for_data(statistics, everyone, weights).to(stage.device)
    training = train_ensemble(model, train, holdout, config, stage.generator("batches"))
    stage.train("ensemble", training, config.steps)
    return model.hold_out(config.held_out)


def main(stage: Stage) -> None:
    config = stage.config("ensemble", EnsembleConfig)
    train = read_batch(layout.TRAIN, Transitions, stage.device)
    holdout = read_batch(layout.HOLDOUT, Transitions, stage.device)
    model, metrics = (
        fit_elites(stage, train, holdout, config.probabilistic)
        if config.kind == "probabilistic"
        else (fit_deterministic(stage, train, holdout, config), {})
    )
    model.save(layout.ENSEMBLE)

    errors = open_loop_errors(model, holdout, stage.generator("windows"))
    write_curve("model_error", errors)
    summary = {"one_step": errors[0]["model"], "multi_step": errors[-1]["model"]}
    stage.write_metrics(layout.REPORTS / "ensemble.json", {"holdout_error": summary, **metrics})


if __name__ == "__main__":
    run_stage("ensemble", main)
