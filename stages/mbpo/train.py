"""Train SAC and its model in turns. Keep the last model beside the policy."""

import sys

from pipeline.core.task import Task
from pipeline.envs.config import SystemConfig
from pipeline.envs.recorder import Recorder
from pipeline.envs.rules import with_given_rule
from pipeline.methods.mbpo import MBPOLoop
from pipeline.methods.model_based_config import MBPOConfig
from pipeline.methods.online import OnlineTraining
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage
from stages.online.train import follow


def main(stage: Stage) -> None:
    config, generator = stage.config("online", MBPOConfig), stage.generator("learning")

    def recipe(task: Task, env: Recorder) -> OnlineTraining:
        task = with_given_rule(task, stage.config("system", SystemConfig))
        loop = MBPOLoop(task, env, config, generator)
        return OnlineTraining("sac", task, env, config, generator, loop=loop)

    loop = follow(stage, config, recipe).loop
    assert isinstance(loop, MBPOLoop)
    loop.elites.save(stage.outputs.ensemble)


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1], MBPOConfig.family)
