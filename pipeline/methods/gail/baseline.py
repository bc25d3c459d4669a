"""Clone the same pairs, as the baseline that needs no simulator."""

from ...core.types import Demonstrations
from ...datasets.store import read_batch
from ...learners.cloning import clone
from ...learners.config import CloningConfig
from ...nets.policy import policy_for
from ..common.prepared_task import task_of
from ..stage import Stage


def clone_expert(stage: Stage) -> None:
    config = stage.config("cloning", CloningConfig)
    expert = read_batch(stage.outputs.expert, Demonstrations, stage.device)
    policy = policy_for(task_of(stage), config.hidden, stage.weights_generator("weights"))
    policy.to(stage.device).normaliser.blend(expert.observations, weight=1)
    training = clone(policy, expert, expert, config, stage.generator("rows"))
    stage.train("bc_expert", training, config.steps)
    policy.save(stage.outputs.policy.with_stem("bc_expert"))
