"""Optimise the policy inside the learned model."""

from functools import partial

from pipeline.evaluation.config import MonitorConfig
from pipeline.evaluation.monitor import Monitor
from pipeline.methods.milo import Milo
from pipeline.methods.milo_config import OptimizeConfig
from pipeline.nets.policy import read_policy
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.imitation import ImitationReward
from pipeline.runtime import layout
from pipeline.runtime.checkpoints import Checkpoints, Watched
from pipeline.runtime.prepared_task import load_task
from pipeline.runtime.stage import Stage, run_stage
from stages.imagination import Imagination


def main(stage: Stage) -> None:
    task, config = load_task(stage.settings, stage.device), stage.config("optimize", OptimizeConfig)
    reward_config, generator = stage.config("reward", RewardConfig), stage.generator("learning")
    world, start = Imagination(task, stage.device), read_policy(layout.WARMSTART, stage.device)

    env, space = world.env(config.imagination, generator), world.space(reward_config, generator)
    milo = Milo(
        task, start, env, ImitationReward(space, reward_config), world.expert, config, generator
    )
    monitor_config = stage.config("monitor", MonitorConfig)
    monitor = Monitor(task, space, monitor_config, stage.seed("monitor"), stage.threads)
    checkpoints = Checkpoints(layout.CHECKPOINTS, config.checkpoint_every, stage.folder)
    watched = Watched(milo, milo.policy, checkpoints, partial(monitor.measure, milo.policy))
    stage.train("optimize", watched, config.iterations)
    milo.policy.save(layout.POLICY)


if __name__ == "__main__":
    run_stage("optimize", main)
