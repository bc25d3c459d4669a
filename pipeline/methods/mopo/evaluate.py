"""Measure the policy beside a clone of the offline data, if there is a simulator."""

from ...core.protocols import Policy
from ...core.task import Task
from ...dynamics.config import BranchConfig
from ...dynamics.model_world import ModelWorld, with_learned_reward
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...nets.policy import read_policy
from ...planning.config import MPPIConfig
from ...planning.mppi import MPPI
from ...project import layout
from ..common.evaluate import evaluate_offline
from ..stage import Stage


def planner(stage: Stage, task: Task) -> MPPI:
    model = ProbabilisticEnsemble.load(stage.outputs.ensemble)
    world = ModelWorld(with_learned_reward(model, stage.config("branches", BranchConfig)), task)
    return MPPI(world, task, stage.config("mppi", MPPIConfig), stage.weights_generator("plans"))


def evaluate(stage: Stage) -> None:
    def baselines(task: Task) -> dict[str, Policy]:
        planned = {"mppi": planner(stage, task)} if stage.settings["plans"] else {}
        return {**planned, "bc_offline": read_policy(stage.root / layout.policy_path("bc_offline"))}

    evaluate_offline(stage, baselines)
