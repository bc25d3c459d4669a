"""Train a probabilistic ensemble of changes and rewards, and measure it on the holdout."""

from pathlib import Path

from ...core.errors import UnderstudyError
from ...core.task import Task
from ...core.types import Experience, Rewards, Transitions
from ...datasets.store import read_batch
from ...dynamics.config import ProbabilisticConfig
from ...project import layout
from ..common.elites import fit_elites
from ..stage import Stage


def read_experience(stage: Stage, path: Path) -> Experience:
    """Read the main pipeline's training or held-out steps, with the rewards that it keeps apart."""
    rewards = read_batch(stage.root / layout.REWARDS / path.name, Rewards, stage.device).rewards
    if not rewards.shape[1]:
        raise UnderstudyError(
            f"{layout.PARAMS}: data.offline: 'rewards' is missing, from one of its files at least. "
            "MOPO learns from them; data.columns.rewards says which column they are"
        )
    steps = read_batch(stage.root / path, Transitions, stage.device)
    return Experience(**steps.columns(), rewards=rewards[:, 0])


def fit_ensemble(stage: Stage) -> None:
    if (task := Task.load(stage.root / layout.TASK)).is_discrete:
        raise UnderstudyError(f"{layout.PARAMS}: task: MOPO needs continuous actions")
    train, holdout = (read_experience(stage, path) for path in (layout.TRAIN, layout.HOLDOUT))
    config = stage.config("model", ProbabilisticConfig)
    model, metrics = fit_elites(stage, train, holdout, config, task.window)
    model.save(stage.outputs.ensemble)
    stage.write_metrics(stage.outputs.reports / "ensemble.json", metrics)
