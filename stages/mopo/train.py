"""Run SAC inside the ensemble. No simulator is used, and the delivered policy is the last."""

import sys

from pipeline.dynamics.probabilistic import ProbabilisticEnsemble
from pipeline.methods.model_based_config import MOPOConfig
from pipeline.methods.mopo import MOPO
from pipeline.runtime import layout
from pipeline.runtime.prepared_task import load_task
from pipeline.runtime.stage import Stage
from stages.mopo.settings import FAMILY, read_experience
from stages.online.settings import run_online_stage


def main(stage: Stage) -> None:
    config, task = stage.config("online", MOPOConfig), load_task(stage.settings, stage.device)
    model = ProbabilisticEnsemble.load(stage.outputs.ensemble, stage.device)
    offline = read_experience(stage, layout.TRAIN)
    training = MOPO(model, task, offline, config, stage.generator("learning"))
    stage.train("train", training, config.updates)
    training.policy.save(stage.outputs.policy)


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1], FAMILY)
