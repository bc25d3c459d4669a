"""Measure the policy beside a clone of the logs, and perhaps beside planning in the model."""

from ...dynamics.config import BranchConfig
from ...dynamics.model_world import ModelWorld, with_learned_reward
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...planning.config import MPPIConfig
from ...planning.mppi import MPPI
from ..common.evaluate import evaluate_offline
from ..common.prepared_task import task_prepared_for
from ..stage import Stage


def _planner(stage: Stage) -> MPPI:
    task, model = task_prepared_for(stage), ProbabilisticEnsemble.load(stage.outputs.ensemble)
    world = ModelWorld(with_learned_reward(model, stage.config("branches", BranchConfig)), task)
    return MPPI(world, task, stage.config("mppi", MPPIConfig), stage.weights_generator("plans"))


def evaluate(stage: Stage) -> None:
    planners = {"mppi": _planner(stage)} if stage.settings["plans"] else {}
    evaluate_offline(stage, **planners)
