"""The whole method. `train` runs its steps in order, and the pipeline's stages run one each.

It follows MILO (Chang et al., 2021): learn an ensemble from the logs, and improve a clone inside it
while staying where its members agree. No step sees a simulator or a true reward.
"""

import copy
from collections.abc import Sequence

import torch

from ..core.scorecard import Scorecard
from ..core.seeds import weights_generator
from ..core.state import Driver, run_through
from ..core.statistics import Statistics
from ..core.types import Transitions
from ..core.verdict import Verdict
from ..dynamics.config import EnsembleConfig
from ..dynamics.coverage import COVERAGE_QUANTILE, disagreements, negligible, threshold_at
from ..dynamics.ensemble import Ensemble
from ..evaluation.labels import OPTIMISED
from ..learners.config import CloningConfig
from ..nets.actor import Actor
from ..nets.tracking_policy import TrackingPolicy
from .checks import choice, verdict_on
from .config import OptimizeConfig
from .judge import Judge
from .model import fit_model
from .optimise import Optimiser
from .policy import clone, new_policy
from .problem import Problem
from .scoring import Scorer
from .simulator import Simulator, greedy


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
    """Make an optimiser that trains the policy in place, from anywhere in the recordings."""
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
) -> tuple[Actor, Scorecard, Verdict]:
    """Run the whole method on a problem with aims and continuous actions."""
    data = problem.task, problem.logs, problem.holdout, problem.expert
    model = fit_model(*data, statistics, ensemble, weights_generator(generator), generator)
    usual, least = disagreements(model, problem.logs), negligible(model, problem.logs)
    threshold = threshold_at(usual, COVERAGE_QUANTILE, least)
    start = warm_start(problem, cloning, True, generator)
    improved = copy.deepcopy(start)
    judge = Judge(problem, model, threshold, optimize.gradients, 0)
    training = optimiser(problem, model, threshold, improved, optimize, generator)
    training.note_score(judge.selection_score(start))
    for metrics in training.steps():
        if metrics["step"] % optimize.checkpoint_every == 0:
            training.note_score(judge.selection_score(improved))
    candidates = {OPTIMISED: improved, "warmstart": start}
    evidence = judge.evidence(candidates)
    evidence["delivered"] = choice(evidence)[0]
    policy = candidates[evidence["delivered"]]
    scorecard = Scorer(problem, model, 0).scorecard(greedy(policy), policy.memory)
    return policy, scorecard, verdict_on(evidence, scorecard)
