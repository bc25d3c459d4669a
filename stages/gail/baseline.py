"""Clone the same pairs, as the baseline that needs no simulator."""

import sys

from pipeline.learners.cloning import clone
from pipeline.learners.config import CloningConfig
from pipeline.nets.policy import policy_for
from pipeline.runtime.stage import Stage
from stages.gail.settings import baseline_path, read_expert_pairs, run_gail_stage
from stages.online.settings import task_of


def main(stage: Stage) -> None:
    config, expert = stage.config("cloning", CloningConfig), read_expert_pairs(stage)
    policy = policy_for(task_of(stage), config.hidden, stage.weights_generator("weights"))
    policy.to(stage.device).normaliser.blend(expert.observations, weight=1)
    stage.train(
        "bc_expert", clone(policy, expert, expert, config, stage.generator("rows")), config.steps
    )
    policy.save(baseline_path(stage.outputs))


if __name__ == "__main__":
    run_gail_stage("baseline", main, sys.argv[1])
