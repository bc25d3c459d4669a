"""Clone the same pairs, as the baseline that needs no simulator."""

from ...learners.cloning import clone
from ...learners.config import CloningConfig
from ...nets.policy import policy_for
from ..common.stage_task import task_of
from ..stage import Stage
from .files import baseline_path, read_expert_pairs


def clone_expert(stage: Stage) -> None:
    config, expert = stage.config("cloning", CloningConfig), read_expert_pairs(stage)
    policy = policy_for(task_of(stage), config.hidden, stage.weights_generator("weights"))
    policy.to(stage.device).normaliser.blend(expert.observations, weight=1)
    stage.train(
        "bc_expert", clone(policy, expert, expert, config, stage.generator("rows")), config.steps
    )
    policy.save(baseline_path(stage.outputs))
