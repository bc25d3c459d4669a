"""Train one learner. At intervals, measure and save its policy, and the episodes since the last."""

import sys
from collections.abc import Callable
from typing import TypeVar

from pipeline.core.protocols import Policy, Reward
from pipeline.core.task import Task
from pipeline.core.types import Metrics
from pipeline.datasets.store import write_task_episodes
from pipeline.envs.play import play
from pipeline.envs.recorder import Recorder
from pipeline.envs.simulator import Simulator
from pipeline.evaluation.returns import Returns
from pipeline.methods.online import OnlineTraining
from pipeline.methods.online_config import LearningConfig, OnlineConfig
from pipeline.runtime.checkpoints import Checkpoints, Watched
from pipeline.runtime.stage import Stage
from stages.online.settings import run_online_stage, snapshot_name, snapshots_of, task_of

T = TypeVar("T", bound=OnlineTraining)


class Snapshots(Checkpoints):
    def names(self, metrics: Metrics) -> list[str]:
        return [snapshot_name(metrics["step"])] if "real_return" in metrics else []


def snapshot_returns(
    stage: Stage, config: LearningConfig, task: Task, policy: Policy, threads: int
) -> Returns:
    count, seed = config.evaluation.snapshot_episodes, stage.seed("snapshots")
    return Returns.of(play(task, policy, count, seed, False, threads))


def follow(stage: Stage, config: LearningConfig, recipe: Callable[[Task, Recorder], T]) -> T:
    task, snapshots = task_of(stage), Snapshots(snapshots_of(stage), 1, stage.folder)
    with Simulator(task, config.envs, stage.seed("envs")) as simulator:
        env = Recorder(simulator, stage.device, stage.settings.get("keeps_replay", False))
        training = recipe(task, env)

        def measure(step: int) -> Metrics:
            if not training.is_at_snapshot:
                return {}
            if (steps := env.take_episodes()) is not None:
                file = f"{snapshot_name(step)}.h5"
                snapshots.keep(file, lambda path: write_task_episodes(path, steps, task))
            real = snapshot_returns(stage, config, task, training.policy, stage.threads)
            judged = {} if real.success_rate is None else {"success_rate": real.success_rate}
            return {"real_return": real.mean, **judged}

        watched = Watched(training, training.policy, snapshots, measure)
        stage.train("train", watched, config.total_steps)
    training.policy.save(stage.outputs.policy)
    return training


def train(stage: Stage, config: LearningConfig, reward: Reward | None = None) -> None:
    name, generator = stage.settings["learner"], stage.generator("learning")
    follow(
        stage, config, lambda task, env: OnlineTraining(name, task, env, config, generator, reward)
    )


def main(stage: Stage) -> None:
    train(stage, stage.config("online", OnlineConfig))


if __name__ == "__main__":
    run_online_stage("train", main, sys.argv[1])
