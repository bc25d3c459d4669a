"""Teachers: an on-policy learner on the real simulator and its true reward."""

from collections.abc import Iterator
from pathlib import Path

from ...core.protocols import BatchEnv
from ...core.seeds import make_generator
from ...core.state import Training
from ...core.task import Task
from ...core.types import Metrics
from ...envs.simulator import Simulator
from ...envs.tasks import TASKS
from ...learners.npg import NPG
from ...learners.ppo import PPO
from ...nets.policy import GaussianPolicy
from ...project import layout
from ..loops.checkpoints import Checkpoints, Watched
from ..loops.on_policy import OnPolicyLoop
from ..stage import Stage
from .config import TeacherConfig

# Old observations fade from the statistics at least this fast, as the gait changes.
_MIN_STATISTICS_WEIGHT = 0.005


class TeacherTraining(Training):
    state_fields = ("_loop", "_iteration")

    def __init__(self, task: Task, env: BatchEnv, config: TeacherConfig, seed: int):
        self._config, generator = config, make_generator(seed, "teacher")
        self.policy = GaussianPolicy.for_task(task, config.hidden, generator)
        self.policy.reset_log_std(config.log_std)
        learner = (
            PPO(self.policy, config.ppo, generator)
            if config.learner == "ppo"
            else NPG(self.policy, config.npg, generator)
        )
        self._loop = OnPolicyLoop(
            env, learner, config.rollout_steps, generator, None, _MIN_STATISTICS_WEIGHT
        )
        self._iteration = 0

    def steps(self) -> Iterator[Metrics]:
        if not self._iteration:
            self._loop.advance(0)  # The first rollout only sets the observations' statistics.
        while self._iteration < self._config.iterations:
            metrics = self._loop.advance(self._iteration / self._config.iterations)
            self._iteration += 1
            yield {"step": self._iteration, **metrics}


class TeacherSnapshots(Checkpoints):
    def __init__(self, task: str, config: TeacherConfig, spare: Path | None):
        super().__init__(layout.TEACHER_SNAPSHOTS / task, config.snapshot_every, spare)
        self._last = config.iterations

    def names(self, metrics: Metrics) -> list[str]:
        step = int(metrics["step"])
        return [f"{step:06d}"] if step % self._every == 0 or step == self._last else []


def train_teacher(stage: Stage, cores: int) -> None:
    task, config = TASKS[stage.settings["task"]], stage.config("train", TeacherConfig)
    with Simulator(task, config.envs, stage.seed("envs"), cores) as simulator:
        training = TeacherTraining(task, simulator, config, stage.seed("learner"))
        snapshots = TeacherSnapshots(task.name, config, stage.folder)
        stage.follow(task.name, Watched(training, training.policy, snapshots), config.iterations)
