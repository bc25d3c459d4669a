"""Train a probabilistic ensemble of changes and rewards, and measure it on the holdout."""

from ...core.errors import UnderstudyError
from ...core.task import Task
from ...dynamics.config import ProbabilisticConfig
from ...project import layout
from ..common.elites import fit_elites
from ..stage import Stage
from .experience import read_experience


def fit_ensemble(stage: Stage) -> None:
    if (task := Task.load(stage.root / layout.TASK)).is_discrete:
        raise UnderstudyError(f"{layout.PARAMS}: task: MOPO needs continuous actions")
    train, holdout = (read_experience(stage, path) for path in (layout.TRAIN, layout.HOLDOUT))
    model, metrics = fit_elites(
        stage, train, holdout, stage.config("model", ProbabilisticConfig), task.window
    )
    model.save(stage.outputs.ensemble)
    stage.write_metrics(stage.outputs.reports / "ensemble.json", metrics)
