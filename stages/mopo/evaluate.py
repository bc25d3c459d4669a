"""Measure the policy beside a clone of the offline data, if there is a simulator."""

import sys
from typing import Any

from pipeline.core.files import read_record
from pipeline.core.protocols import Policy
from pipeline.core.task import Task
from pipeline.dynamics.config import BranchConfig
from pipeline.dynamics.model_world import ModelWorld, with_learned_reward
from pipeline.dynamics.probabilistic import ProbabilisticEnsemble
from pipeline.nets.policy import read_policy
from pipeline.planning.config import MPPIConfig
from pipeline.planning.mppi import MPPI
from pipeline.runtime import layout
from pipeline.runtime.prepared_task import load_task
from pipeline.runtime.stage import Stage
from stages.mopo.settings import FAMILY
from stages.online.evaluate import measure_on, with_scores
from stages.online.settings import run_online_stage


def planner(stage: Stage, task: Task) -> MPPI:
    model = ProbabilisticEnsemble.load(stage.outputs.ensemble)
    world = ModelWorld(with_learned_reward(model, stage.config("branches", BranchConfig)), task)
    return MPPI(world, task, stage.config("mppi", MPPIConfig), stage.weights_generator("plans"))


def main(stage: Stage) -> None:
    task, data = load_task(stage.settings), read_record(layout.DATA_SUMMARY)
    metrics: dict[str, Any] = {"return": {}, "env_steps": 0}
    if task.has_simulator:
        others: dict[str, Policy] = (
            {"mppi": planner(stage, task)} if stage.settings["plans"] else {}
        )
        others["bc_offline"] = read_policy(layout.policy_path("bc_offline"))
        metrics = measure_on(stage, task, others)
        metrics["return"]["offline"] = data["offline"]["mean_return"]
        metrics = with_scores(stage, metrics, data["expert"])
    stage.write_metrics(stage.outputs.metrics, metrics)


if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1], FAMILY)
