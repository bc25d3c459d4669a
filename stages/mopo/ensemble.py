"""Train a probabilistic ensemble of changes and rewards, and measure it on the holdout."""

import sys

from pipeline.core.errors import UnderstudyError
from pipeline.core.task import Task
from pipeline.dynamics.config import ProbabilisticConfig
from pipeline.runtime import layout
from pipeline.runtime.stage import Stage
from stages.mopo.settings import FAMILY, read_experience
from stages.online.settings import run_online_stage
from stages.probabilistic import fit_elites


def main(stage: Stage) -> None:
    if Task.load(layout.TASK).is_discrete:
        raise UnderstudyError(f"{layout.PARAMS}: task: MOPO needs continuous actions")
    train, holdout = (read_experience(stage, path) for path in (layout.TRAIN, layout.HOLDOUT))
    model, metrics = fit_elites(stage, train, holdout, stage.config("model", ProbabilisticConfig))
    model.save(stage.outputs.ensemble)
    stage.write_metrics(stage.outputs.reports / "ensemble.json", metrics)


if __name__ == "__main__":
    run_online_stage("ensemble", main, sys.argv[1], FAMILY)
