"""The whole method. Each step is one of the pipeline's stages, and `train` runs them in order.

It follows MILO (Chang et al., 2021): learn an ensemble from the logs, and improve a clone inside it
while staying where its members agree. No step sees a simulator or a true reward.
"""

import copy
from collections.abc import Callable, Iterable, Sequence

import torch

from ..core.seeds import weights_generator
from ..core.statistics import Statistics
from ..core.types import Metrics, Transitions
from ..core.verdict import Verdict
from ..dynamics.config import EnsembleConfig
from ..dynamics.coverage import COVERAGE_QUANTILE, disagreements, negligible, threshold_at
from ..dynamics.ensemble import Ensemble
from ..dynamics.training import history_for, train_ensemble
from ..evaluation.labels import OPTIMISED
from ..learners.config import CloningConfig
from ..nets.actor import Actor
from ..nets.tracking_policy import TrackingPolicy
from .checks import verdict_on
from .config import OptimizeConfig
from .judge import Judge
from .model import fit_rollouts
from .optimise import Optimiser
from .policy import clone, new_policy
from .problem import Problem
from .simulator import Simulator

# It takes a loop to its end, given its name and its steps. A stage also logs it, and resumes it.
Driver = Callable[[str, Iterable[Metrics], int], object]


def run_through(label: str, loop: Iterable[Metrics], steps: int) -> list[Metrics]:
    return list(loop)


def fit_model(
    problem: Problem,
    statistics: Statistics,
    config: EnsembleConfig,
    weights: torch.Generator,
    generator: torch.Generator,
    drive: Driver = run_through,
) -> Ensemble:
    """One step ahead, and then on its own rollouts. Some members are kept back to judge."""
    task, logs, holdout = problem.task, problem.logs, problem.holdout
    history = 0 if task.window else config.history
    history = history_for(statistics, logs) if history is None else history
    sizes = {"members": config.members + config.held_out, "history": history}
    model = Ensemble.for_data(statistics, config.model_copy(update=sizes), weights, task.window)
    shown = problem.expert.whole_steps()
    model.to(generator.device).fit_linear_part(
        logs, shown if config.linear and config.expert_share else None
    )
    drive("ensemble", train_ensemble(model, logs, holdout, config, generator, shown), config.steps)
    if updates := int(config.rollout_share * config.steps):
        drive("rollouts", fit_rollouts(model, task, logs, holdout, updates, generator), updates)
    model.measure_sensor_noise(holdout)
    return model.hold_out(config.held_out)


def warm_start(
    problem: Problem,
    config: CloningConfig,
    has_state: bool,
    generator: torch.Generator,
    drive: Driver = run_through,
) -> TrackingPolicy:
    """A clone of the logs and the expert, which keeps the first rollouts near the data."""
    logs, runs = problem.logs, problem.runs_with_actions
    recordings, weights = [logs, runs] if runs else [logs], weights_generator(generator)
    policy = new_policy(problem.task, problem.aims, recordings, config.hidden, has_state, weights)
    drive("warmstart", clone(policy, logs, runs, config, generator), config.steps)
    return policy


def optimiser(
    problem: Problem,
    model: Ensemble,
    threshold: float,
    policy: TrackingPolicy,
    config: OptimizeConfig,
    generator: torch.Generator,
    trials: Sequence[Transitions] = (),
) -> Optimiser:
    """It trains the policy in place. Rollouts begin anywhere in the recordings."""
    recorded = Transitions.concatenate([problem.recorded, *trials])
    given, frozen = problem.aims.set_points, model.requires_grad_(False)
    simulator = Simulator(frozen, problem.task, recorded, generator, given, threshold)
    shown = problem.runs_with_actions
    return Optimiser(policy, simulator, problem.objective, shown, config, generator)


def train(
    problem: Problem,
    statistics: Statistics,
    ensemble: EnsembleConfig,
    cloning: CloningConfig,
    optimize: OptimizeConfig,
    generator: torch.Generator,
) -> tuple[Actor, Verdict]:
    """For a problem with aims and continuous actions. The warm start is the floor."""
    model = fit_model(problem, statistics, ensemble, weights_generator(generator), generator)
    usual, least = disagreements(model, problem.logs), negligible(model, problem.logs)
    threshold = threshold_at(usual, COVERAGE_QUANTILE, least)
    start = warm_start(problem, cloning, True, generator)
    improved = copy.deepcopy(start)
    list(optimiser(problem, model, threshold, improved, optimize, generator))
    candidates = {OPTIMISED: improved, "warmstart": start}
    evidence = Judge(problem, model, threshold, optimize.gradients, 0).evidence(candidates)
    return candidates[evidence["delivered"]], verdict_on(evidence)
