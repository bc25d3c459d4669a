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
from .on_policy import collect_rollout, on_policy_step
from .teacher_config import TeacherConfig

# Old observations fade from the statistics at least this fast, as the gait changes.
_MIN_STATISTICS_WEIGHT = 0.005


class TeacherTraining(Training):
    changing = ("_learner", "_env", "_generator", "_iteration")

    def __init__(self, task: Task, env: BatchEnv, config: TeacherConfig, seed: int):
        self._env, self._config = env, config
        self._generator = make_generator(seed, "teacher")
        self.policy = GaussianPolicy.for_task(task, config.hidden, self._generator)
        self.policy.reset_log_std(config.log_std)
        self._learner = (
            PPO(self.policy, config.ppo, self._generator)
            if config.learner == "ppo"
            else NPG(self.policy, config.npg, self._generator)
        )
        self._iteration = 0

    def steps(self) -> Iterator[Metrics]:
        config, normaliser = self._config, self.policy.normaliser
        if not self._iteration:
            rollout = collect_rollout(self._env, self.policy, config.rollout_steps, self._generator)
            normaliser.blend(rollout.observations.flatten(0, 1), weight=1)
        while self._iteration < config.iterations:
            progress = self._iteration / config.iterations
            rollout, metrics = on_policy_step(
                self._env, self._learner, None, config.rollout_steps, progress, self._generator
            )
            self._iteration += 1
            weight = max(1 / (self._iteration + 1), _MIN_STATISTICS_WEIGHT)
            normaliser.blend(rollout.observations.flatten(0, 1), weight)
            yield {"step": self._iteration, **metrics}

    run = steps
