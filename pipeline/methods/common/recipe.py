"""Train on the simulator. At intervals, measure and save the policy, and the new episodes."""

from collections.abc import Callable
from typing import TypeVar

from ...core.protocols import Policy, Reward
from ...core.task import Task
from ...core.types import Metrics
from ...datasets.store import write_task_episodes
from ...envs.play import play
from ...envs.recorder import Recorder
from ...envs.simulator import Simulator
from ...evaluation.returns import Returns
from ..loops.checkpoints import Snapshots, Watched, snapshot_name
from ..loops.rounds import Rounds
from ..stage import Stage
from .config import LearningConfig
from .delivery import deliver
from .stage_task import task_of
from .training import OnlineTraining

T = TypeVar("T", bound=Rounds)


def snapshot_returns(
    stage: Stage, config: LearningConfig, task: Task, policy: Policy, threads: int
) -> Returns:
    count, seed = config.evaluation.snapshot_episodes, stage.seed("snapshots")
    return Returns.of(play(task, policy, count, seed, False, threads))


def follow(stage: Stage, config: LearningConfig, recipe: Callable[[Task, Recorder], T]) -> T:
    task, snapshots = task_of(stage), Snapshots(stage.outputs.snapshots, 1, stage.folder)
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
    deliver(stage, config.delivery, [task], training.policy)
    return training


def train_on_simulator(stage: Stage, config: LearningConfig, reward: Reward | None = None) -> None:
    """With a `reward`, the learner never sees the simulator's own."""
    name, generator = stage.settings["learner"], stage.generator("learning")
    follow(
        stage, config, lambda task, env: OnlineTraining(name, task, env, config, generator, reward)
    )
