"""MILO's own optimiser (Chang et al., 2021): policy gradients on imagined episodes."""

import copy
import math
from collections.abc import Iterator

import torch

from ...core.protocols import Reward
from ...core.state import Training
from ...core.task import Task
from ...core.types import Demonstrations, Metrics
from ...dynamics.model_env import ModelEnv
from ...evaluation.selection import has_plateaued
from ...learners.config import CriticConfig, PPOConfig
from ...learners.npg import NPG
from ...learners.ppo import PPO
from ...learners.prior import Prior
from ...nets.descent import average_into
from ...nets.policy import GaussianPolicy, NetPolicy
from ...nets.precision import large_products
from ...nets.weights import copy_weights
from ...offline.config import OptimizeConfig
from ..loops.on_policy import on_policy_step

_PPO = PPOConfig(
    learning_rate=1e-3,
    epochs=3,
    batch_size=2048,
    cloning_fade=1.0,
    min_log_std=-1.6,
    critic=CriticConfig(mixed_precision=True),
)


class Milo(Training):
    """`policy` is the result so far: a moving average of the weights that are being trained."""

    state_fields = (
        *("policy", "learner", "_env", "_reward", "_generator"),
        *("_iteration", "last_iteration", "_progress", "_scores"),
    )

    def __init__(
        self,
        task: Task,
        start: NetPolicy,
        env: ModelEnv,
        reward: Reward,
        expert: Demonstrations,
        config: OptimizeConfig,
        generator: torch.Generator,
    ):
        self._task, self._env, self._reward = task, env, reward
        self._expert, self._config, self._generator = expert, config, generator
        prior = None
        if config.prior_weight and isinstance(start, GaussianPolicy) and expert.has_actions:
            prior = Prior(start, expert, config.prior_weight)
        self.learner: NPG | PPO = (
            PPO(copy.deepcopy(start), _PPO, generator, expert)
            if config.learner == "ppo"
            else NPG(copy.deepcopy(start), config.npg, generator, expert, prior)
        )
        self.policy = copy.deepcopy(start)
        self._iteration, self.last_iteration, self._progress = 0, config.iterations, 0.0
        self._scores: list[float] = []

    def steps(self) -> Iterator[Metrics]:
        while self._iteration < self.last_iteration:
            metrics = self._iterate(self._progress)
            average_into(self.policy, self.learner.policy, self._config.averaging)
            self._progress += (1 - self._progress) / (self.last_iteration - self._iteration)
            self._iteration += 1
            yield {"step": self._iteration, **metrics}

    def note_score(self, score: float) -> None:
        """After a plateau, the schedules run to their ends within one more checkpoint."""
        self._scores.append(score)
        if has_plateaued(self._scores, self._config.selection.patience):
            soon = self._iteration + self._config.checkpoint_every
            self.last_iteration = min(self.last_iteration, soon)

    @large_products()
    def _iterate(self, progress: float) -> Metrics:
        critic, steps = self.learner.critic, self._config.imagination.steps
        lowest_loss, best_critic = math.inf, copy_weights(critic)
        for _ in range(self._config.inner_steps):
            rollout, metrics = on_policy_step(
                self._env, self.learner, self._reward, steps, progress, self._generator
            )
            if metrics["value_loss"] < lowest_loss:
                lowest_loss, best_critic = metrics["value_loss"], copy_weights(critic)
        critic.load_state_dict(best_critic)
        metrics["value_loss"] = lowest_loss
        metrics["falls"] = float(rollout.terminated.sum())
        metrics["diverged"] = float(rollout.diverged.sum())
        metrics["noise"] = float(self._env.noise)
        if self._task.estimate_reward:
            metrics["task_reward"] = float(self._task.estimate_reward(rollout).mean())
        return metrics
