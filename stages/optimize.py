"""Optimise the policy inside the learned model."""

from collections.abc import Iterator

from pipeline.core.files import read_record
from pipeline.core.statistics import Statistics
from pipeline.core.types import Demonstrations, Metrics, Transitions
from pipeline.datasets.store import read_batch
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.model_env import ModelEnv
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.config import MonitorConfig
from pipeline.evaluation.monitor import Monitor
from pipeline.methods.milo import Milo
from pipeline.methods.milo_config import OptimizeConfig
from pipeline.nets.policy import GaussianPolicy
from pipeline.rewards.config import RewardConfig
from pipeline.rewards.imitation import ImitationReward
from pipeline.rewards.space import MatchingSpace
from pipeline.runtime import layout
from pipeline.runtime.checkpoints import Checkpoints
from pipeline.runtime.stage import Stage, run_stage


def main(stage: Stage) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("optimize", OptimizeConfig)
    reward_config, generator = stage.config("reward", RewardConfig), stage.generator("learning")
    offline = read_batch(layout.TRAIN, Transitions, stage.device)
    expert = read_batch(layout.EXPERT, Demonstrations, stage.device)
    model = Ensemble.load(layout.ENSEMBLE, stage.device)
    threshold = read_record(layout.THRESHOLD)["threshold"]
    start = GaussianPolicy.load(layout.WARMSTART, stage.device)

    env = ModelEnv(model, threshold, task, offline, expert, config.imagination, generator)
    space = MatchingSpace(expert, Statistics.load(layout.STATISTICS), reward_config, generator)
    milo = Milo(task, start, env, ImitationReward(space, reward_config), expert, config, generator)
    monitor_config = stage.config("monitor", MonitorConfig)
    monitor = Monitor(task, space, monitor_config, stage.seed("monitor"), stage.threads)
    checkpoints = Checkpoints(layout.CHECKPOINTS, config.checkpoint_every)

    def watched() -> Iterator[Metrics]:
        for metrics in milo.run():
            metrics.update(monitor.measure(milo.policy, int(metrics["step"])))
            checkpoints.offer(milo.policy, metrics)
            yield metrics

    stage.train("optimize", watched(), config.iterations)
    milo.policy.save(layout.POLICY)


if __name__ == "__main__":
    run_stage("optimize", main)
