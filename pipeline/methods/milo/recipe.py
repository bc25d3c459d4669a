"""MILO (Chang et al., 2021): imitate the expert inside a pessimistic learned model.

It learns from no simulator and no true reward. The monitor, if it is on, only logs them.
"""

import copy
import math
from collections.abc import Iterator

import torch

from ...core.protocols import Reward
from ...core.state import Training
from ...core.task import Task
from ...core.threads import single_threaded
from ...core.types import Demonstrations, Metrics
from ...dynamics.model_env import ModelEnv
from ...evaluation.candidates import NEAR_CLONE, OPTIMISED
from ...evaluation.config import MonitorConfig
from ...evaluation.monitor import Monitor
from ...evaluation.selection import has_plateaued, selection_score
from ...learners.config import IQLConfig
from ...learners.npg import NPG
from ...learners.ppo import PPO
from ...nets.policy import NetPolicy, read_policy
from ...nets.precision import large_products
from ...nets.weights import copy_weights
from ...project import layout
from ...project.console import say
from ...rewards.config import RewardConfig
from ...rewards.imitation import ImitationReward
from ..common.nearest_expert import seabo
from ..common.prepared_task import task_prepared_for
from ..loops.checkpoints import Checkpoints, Watched
from ..loops.on_policy import on_policy_step
from ..stage import Stage
from .config import OptimizeConfig
from .delivery import deliver
from .imagination import Imagination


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
        self.learner: NPG | PPO = (
            PPO(copy.deepcopy(start), config.ppo, generator, expert)
            if config.learner == "ppo"
            else NPG(copy.deepcopy(start), config.npg, generator, expert)
        )
        self.policy = copy.deepcopy(start)
        self._iteration, self.last_iteration, self._progress = 0, config.iterations, 0.0
        self._scores: list[float] = []

    def steps(self) -> Iterator[Metrics]:
        while self._iteration < self.last_iteration:
            metrics = self._iterate(self._progress)
            self._average()
            self._progress += (1 - self._progress) / (self.last_iteration - self._iteration)
            self._iteration += 1
            yield {"step": self._iteration, **metrics}

    run = steps

    def note_score(self, score: float) -> None:
        """After a plateau, the schedules run to their ends within one more checkpoint."""
        self._scores.append(score)
        if has_plateaued(self._scores, self._config.selection.patience):
            soon = self._iteration + self._config.checkpoint_every
            self.last_iteration = min(self.last_iteration, soon)

    def held_near_clone(self, start: NetPolicy, weight: float, iterations: int) -> "Milo":
        """A short sequel with the same critic, in which the cloning term has a lasting weight."""
        lasting = {"cloning_weight": weight, "cloning_fade": 0.0}
        rule = getattr(self._config, self._config.learner).model_copy(update=lasting)
        changes = {self._config.learner: rule, "iterations": iterations, "averaging": 0.7}
        parts = self._env, self._reward, self._expert, self._config.model_copy(update=changes)
        sequel = Milo(self._task, start, *parts, self._generator)
        sequel.learner.critic.load_state_dict(self.learner.critic.state_dict())
        return sequel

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

    @torch.no_grad()
    def _average(self) -> None:
        pairs = zip(self.policy.parameters(), self.learner.policy.parameters(), strict=True)
        for average, current in pairs:
            average.lerp_(current, 1 - self._config.averaging)


def optimize(stage: Stage) -> None:
    """Optimise the policy inside the learned model, and select a checkpoint there."""
    task, config = task_prepared_for(stage, stage.device), stage.config("optimize", OptimizeConfig)
    reward_config, generator = stage.config("reward", RewardConfig), stage.generator("learning")
    world, start = (
        Imagination(task, stage.device, stage.root),
        read_policy(stage.root / layout.WARMSTART, stage.device),
    )

    env, space = world.env(config.imagination, generator), world.space(reward_config, generator)
    milo = Milo(
        task, start, env, ImitationReward(space, reward_config), world.expert, config, generator
    )
    monitor_config = stage.config("monitor", MonitorConfig)
    monitor = Monitor(task, space, monitor_config, stage.seed("monitor"), stage.threads)
    # A stream is derived from its name, so another name would change results.
    evaluation_space, selection = (
        world.evaluation_space(stage.generator("yardstick")),
        config.selection,
    )

    def measure(iteration: int) -> Metrics:
        metrics = monitor.measure(milo.policy, iteration)
        if iteration % config.checkpoint_every == 0 or iteration == milo.last_iteration:
            # Every checkpoint meets the same start states and the same noise.
            noise = selection.noise_share * config.imagination.noise
            trial = world.trial_env(selection.episodes, noise, stage.generator("trial"))
            steps = min(selection.steps, task.horizon)
            with single_threaded():
                metrics["selection_score"] = selection_score(
                    trial, milo.policy, evaluation_space, steps, selection.distrust
                )
            milo.note_score(metrics["selection_score"])
        return metrics

    checkpoints = Checkpoints(
        stage.root / layout.CHECKPOINTS, config.checkpoint_every, stage.folder
    )
    stage.train("optimize", Watched(milo, milo.policy, checkpoints, measure), config.iterations)
    if milo.last_iteration < config.iterations:
        say(f"optimize: stopped after {milo.last_iteration} iterations, as the score is level")
    selected = read_policy(stage.root / layout.CHECKPOINTS / "selected.safetensors")
    optimised = milo.policy if selection.rule == "last" else selected.to(stage.device)
    may_choose, rivals, latest = selection.rule == "cautious", {}, optimised
    if may_choose and world.expert.has_actions:
        for weight in selection.cloning_weights:
            name, iterations = f"{NEAR_CLONE}{weight:g}", math.ceil(config.iterations / 20)
            stage.follow(
                name, sequel := milo.held_near_clone(latest, weight, iterations), iterations
            )
            rivals[name] = latest = sequel.policy
    if may_choose and selection.iql_updates:
        iql = seabo(stage, task, IQLConfig(updates=selection.iql_updates))
        stage.follow("seabo", iql, selection.iql_updates)
        rivals["seabo"] = iql.policy
    deliver(stage, task, world, {OPTIMISED: optimised, **rivals}, may_choose)
