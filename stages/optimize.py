"""Optimise the policy inside the learned model, and select a checkpoint there."""

from pipeline.core.types import Metrics
from pipeline.evaluation.config import MonitorConfig
from pipeline.evaluation.monitor import Monitor
from pipeline.methods.milo import Milo
from pipeline.methods.milo_config import OptimizeConfig
from pipeline.methods.selection import selection_score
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
    yardstick, selection = world.yardstick(stage.generator("yardstick")), config.selection

    def measure(iteration: int) -> Metrics:
        metrics = monitor.measure(milo.policy, iteration)
        if iteration % config.checkpoint_every == 0 or iteration == config.iterations:
            # Every checkpoint meets the same start states and the same noise.
            draws, imagination = stage.generator("trial"), config.imagination
            noise = selection.noise_share * imagination.noise
            trial = world.trial_env(selection.episodes, noise, draws)
            steps = min(imagination.horizon, task.horizon)
            metrics["selection_score"] = selection_score(
                trial, milo.policy, yardstick, steps, selection.distrust
            )
        return metrics

    checkpoints = Checkpoints(layout.CHECKPOINTS, config.checkpoint_every, stage.folder)
    stage.train("optimize", Watched(milo, milo.policy, checkpoints, measure), config.iterations)
    selected = read_policy(layout.CHECKPOINTS / "selected.safetensors")
    (milo.policy if selection.rule == "last" else selected).save(layout.POLICY)


if __name__ == "__main__":
    run_stage("optimize", main)
