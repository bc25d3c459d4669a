"""Train one learner on the discriminator's reward. True returns are only logged."""

import sys

from pipeline.methods.gail_config import GAILConfig
from pipeline.rewards.adversarial import AdversarialReward
from pipeline.runtime.stage import Stage
from stages.gail.settings import read_expert_pairs, run_gail_stage
from stages.online.train import train


def main(stage: Stage) -> None:
    config, generator = stage.config("online", GAILConfig), stage.generator("discriminator")
    train(
        stage, config, AdversarialReward(read_expert_pairs(stage), config.discriminator, generator)
    )


if __name__ == "__main__":
    run_gail_stage("train", main, sys.argv[1])
