"""PrefPPO."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ...project.layout import Outputs
from ..common.checks import size_conflicts, vector_conflicts
from ..common.results import learner_results
from ..common.template import ON_SIMULATOR, PRESETS, policy_traits
from ..spec import Request, Results
from .config import LABELLERS, PreferencesConfig

if TYPE_CHECKING:
    from ...core.task import Task


def _schedule_conflicts(config: PreferencesConfig, task: "Task") -> Iterator[str]:
    queries, last = config.queries, config.rollouts - 1
    if last < config.pretraining_rollouts:
        first = config.pretraining_rollouts * config.rollout_size
        yield f"steps: should be above pretraining.steps in whole rollouts, which is {first}"
    elif last * config.rollout_steps < min(queries.segment_length, task.horizon):
        yield "queries.segment_length: no environment takes that many steps before the last round"
    elif (due := config.queries_due(last)) < queries.budget:
        yield f"queries.every: the run would end after {due} of {queries.budget} queries"
    yield from config.queries.conflicts(config.reward_model)


def conflicts(request: Request) -> Iterator[str]:
    config, task = request.config, request.tasks[0]
    queries, pair = config.queries, 2 * min(config.queries.segment_length, task.horizon)
    largest = max(config.queries_due(config.pretraining_rollouts + 1), queries.per_round)
    sizes = {
        "queries.budget": queries.budget * pair,
        "queries.pool_factor": queries.pool_factor * largest * pair,
        "queries.kept_steps": config.kept_steps * config.envs,
    }
    yield from _schedule_conflicts(config, task)
    yield from size_conflicts(request, sizes)
    yield from vector_conflicts(request)


def results(outputs: Outputs) -> Results:
    found = learner_results(outputs)
    if found.metrics["labels"] == found.metrics["equal_labels"]:
        found.warnings.append("every query was skipped or called equal, so no reward was learned")
    if (returns := found.metrics["return"])["policy"] <= returns["random"]:
        found.warnings.append(
            "by the simulator's own reward, the policy is no better than random actions. If the "
            "return in training fell before the first query, lower pretraining.steps"
        )
    return found


METHOD = replace(
    ON_SIMULATOR,
    package=__package__,
    title="PPO on a reward learned from preferences",
    needs=("simulator",),
    config=PreferencesConfig,
    stages={
        "train": "runtime.labelling.stage:train_with_labeller",
        "evaluate": ".evaluate:evaluate",
    },
    results=results,
    other_names={"prefppo": "ppo"},
    shared_presets=(PRESETS, LABELLERS),
    traits=lambda config, learner: [*policy_traits(config, learner), config.teacher],
    conflicts=conflicts,
)
