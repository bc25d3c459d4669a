"""Measure the policy beside a clone of the offline data, if there is a simulator."""

from typing import Any

from ...core.files import read_record
from ...core.protocols import Policy
from ...core.task import Task
from ...dynamics.config import BranchConfig
from ...dynamics.model_world import ModelWorld, with_learned_reward
from ...dynamics.probabilistic import ProbabilisticEnsemble
from ...nets.policy import read_policy
from ...planning.config import MPPIConfig
from ...planning.mppi import MPPI
from ...project import layout
from ..common.evaluate import measure_on, with_scores
from ..common.prepared_task import task_prepared_for
from ..stage import Stage


def planner(stage: Stage, task: Task) -> MPPI:
    model = ProbabilisticEnsemble.load(stage.outputs.ensemble)
    world = ModelWorld(with_learned_reward(model, stage.config("branches", BranchConfig)), task)
    return MPPI(world, task, stage.config("mppi", MPPIConfig), stage.weights_generator("plans"))


def evaluate(stage: Stage) -> None:
    task, data = task_prepared_for(stage), read_record(stage.root / layout.DATA_SUMMARY)
    metrics: dict[str, Any] = {"return": {}, "env_steps": 0}
    if task.has_simulator:
        others: dict[str, Policy] = (
            {"mppi": planner(stage, task)} if stage.settings["plans"] else {}
        )
        others["bc_offline"] = read_policy(stage.root / layout.policy_path("bc_offline"))
        metrics = measure_on(stage, task, others)
        metrics["return"]["offline"] = data["offline"]["mean_return"]
        metrics = with_scores(stage, metrics, data["expert"])
    stage.write_metrics(stage.outputs.metrics, metrics)
