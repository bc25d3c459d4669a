"""What the ensemble stages of the main pipeline and of MOPO share."""

from ...core.types import Experience, Metrics, Transitions, thinned
from ...core.window import Window
from ...dynamics.config import ProbabilisticConfig
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...dynamics.probabilistic_training import EnsembleFit, interval_coverage, new_ensemble
from ..stage import Stage


def fit_elites(
    stage: Stage,
    train: Transitions,
    holdout: Transitions,
    config: ProbabilisticConfig,
    window: Window | None = None,
) -> tuple[ProbabilisticEnsemble, Metrics]:
    """Fit a probabilistic ensemble and keep its elites. It learns rewards if the data has any."""
    rewards = isinstance(train, Experience)
    model = new_ensemble(train, config, rewards, stage.weights_generator("model"), window)
    fit = EnsembleFit(model, train, holdout, config, stage.generator("batches"))
    stage.train("ensemble", fit, config.steps)
    elites = fit.elites()
    coverage = interval_coverage(elites, thinned(holdout, config.holdout_rows))
    return elites, {"interval_coverage": coverage}
