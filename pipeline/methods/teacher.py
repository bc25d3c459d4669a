"""Teachers: an on-policy learner on the real simulator and its true reward."""

from collections.abc import Iterator

from ..core.protocols import BatchEnv
from ..core.seeds import make_generator
from ..core.state import Training
from ..core.task import Task
from ..core.types import Metrics
from ..learners.npg import NPG
from ..learners.ppo import PPO
from ..nets.policy import GaussianPolicy
from .on_policy import OnPolicyLoop
from .teacher_config import TeacherConfig

# Old observations fade from the statistics at least this fast, as the gait changes.
_MIN_STATISTICS_WEIGHT = 0.005


class TeacherTraining(Training):
    changing = ("_loop", "_iteration")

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
            self._loop.advance(0)
        while self._iteration < self._config.iterations:
            metrics = self._loop.advance(self._iteration / self._config.iterations)
            self._iteration += 1
            yield {"step": self._iteration, **metrics}

    run = steps
