"""Train on the simulator. At intervals, measure and save the policy, and the new episodes."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from ...core.protocols import Reward
from ...core.task import Task
from ...core.types import Experience, Metrics
from ...datasets.store import write_task_episodes
from ...envs.play import play
from ...envs.recorder import Recorder
from ...envs.simulator import Simulator
from ...evaluation.returns import Returns
from ..loops.checkpoints import Snapshots, Watched, snapshot_name
from ..loops.rounds import Loop, Rounds
from ..stage import Stage
from .config import LearningConfig
from .delivery import deliver
from .prepared_task import task_of
from .training import new_loop


def metric_key(task: Task) -> str:
    """Return the task's name in a form that MLflow takes in a metric's key."""
    return re.sub(r"[^\w-]+", "_", task.name)


def _return_metrics(by_task: dict[str, Returns]) -> Metrics:
    first, *others = by_task.values()
    metrics = {"real_return": fmean(x.mean for x in by_task.values())}
    if others:
        metrics |= {f"real_return.{key}": x.mean for key, x in by_task.items()}
    elif first.success_rate is not None:
        metrics["success_rate"] = first.success_rate
    return metrics


def train_loop(
    stage: Stage,
    config: LearningConfig,
    loop: Loop,
    tasks: Sequence[Task],
    take_outcomes: Callable[[], Metrics],
    take_episodes: Callable[[], Experience | None] = lambda: None,
) -> None:
    """Run a loop for `config.steps`, with snapshots on the way, and deliver its policy."""
    evaluation, seed = config.evaluation, stage.seed("snapshots")
    rounds = Rounds(loop, config.rollouts, config.rollout_size, take_outcomes, evaluation.snapshots)
    snapshots = Snapshots(stage.outputs.snapshots, 1, stage.folder)

    def returns(task: Task) -> Returns:
        count = evaluation.snapshot_episodes
        return Returns.of(play(task, loop.policy, count, seed, False, stage.threads))

    def measure(step: int) -> Metrics:
        if not rounds.ends_a_part(evaluation.snapshots):
            return {}
        if (steps := take_episodes()) is not None:
            file = f"{snapshot_name(step)}.h5"
            snapshots.keep(file, lambda path: write_task_episodes(path, steps, tasks[0]))
        return _return_metrics({metric_key(task): returns(task) for task in tasks})

    stage.train("train", Watched(rounds, loop.policy, snapshots, measure), config.total_steps)
    deliver(stage, config.delivery, tasks, loop.policy)


@contextmanager
def open_simulator(stage: Stage, config: LearningConfig) -> Iterator[Recorder]:
    with Simulator(task_of(stage), config.envs, stage.seed("envs")) as simulator:
        yield Recorder(simulator, stage.device, stage.settings.get("keeps_replay", False))


def train_on_simulator(stage: Stage, config: LearningConfig, reward: Reward | None = None) -> None:
    """Train the stage's learner. With a `reward`, it never sees the simulator's own."""
    with open_simulator(stage, config) as env:
        loop = new_loop(stage.settings["learner"], env, config, stage.generator("learning"), reward)
        train_loop(stage, config, loop, [env.task], env.take_outcomes, env.take_episodes)
