"""PrefPPO (Lee et al., 2021): explore, then run PPO on a reward that a teacher's labels shape."""

import torch
from torch import Tensor

from ..core.preferences import Preferences, Queries, Teacher
from ..core.protocols import Reward
from ..core.seeds import weights_generator
from ..core.state import Stateful
from ..core.task import Task
from ..core.types import Metrics, Rollout
from ..envs.recorder import Recorder
from ..learners.ppo import PPO
from ..rewards.novelty import NoveltyReward
from ..rewards.query_schemes import choose_queries
from ..rewards.reward_model import PreferenceReward, RewardModel
from ..rewards.scaling import ScaledReward
from ..rewards.segments import Segments
from .on_policy import OnPolicyLoop
from .online import OnlineTraining
from .preferences_config import PreferencesConfig


class Feedback(Stateful):
    """The rounds of questions, and the reward that is fitted to their answers."""

    changing = ("reward", "segments", "metrics", "_teacher", "_columns", "_generator")

    def __init__(
        self, task: Task, config: PreferencesConfig, teacher: Teacher, generator: torch.Generator
    ):
        self._config, self._teacher, self._generator = config.queries, teacher, generator
        shape = config.reward_model.model_dump(include={"hidden", "members", "output"})
        inputs, weights = task.observation_size + task.action_size, weights_generator(generator)
        model = RewardModel(inputs, **shape, generator=weights).to(generator.device)
        self.reward = PreferenceReward(model, config.reward_model, generator)
        self.segments = Segments(min(self._config.segment_length, task.horizon), config.kept_steps)
        self.metrics: Metrics = {"queries": 0}
        self._columns: dict[str, Tensor] = {}

    @property
    def preferences(self) -> Preferences | None:
        return Preferences(**self._columns) if self._columns else None

    def _draw(self, count: int) -> Queries | None:
        """The first round is uniform: the model knows nothing yet."""
        asked, scheme = self.preferences, self._config.scheme
        size = count if asked is None or scheme == "uniform" else count * self._config.pool_factor
        if (pool := self.segments.draw(size, self._generator)) is None:
            return None
        pool = pool.map(lambda x: x.to(self._generator.device))
        if asked is None:
            return pool
        return choose_queries(scheme, pool, count, self.reward.model.chances, asked)

    def ask_until(self, total: int) -> None:
        count = total - int(self.metrics["queries"])
        if not count or (queries := self._draw(count)) is None:
            return
        labels = self._teacher.label(queries.map(Tensor.cpu)).to(self._generator.device)
        new = Preferences(**queries.columns(), labels=labels)
        every = Preferences.concatenate([self.preferences, new]) if self.preferences else new
        self._columns = every.columns()
        self.metrics = {"queries": total, "labels": len(every.answered), **self.reward.fit(every)}


class _TwoRewards(Stateful):
    changing = ("first", "second")

    def __init__(self, first: Reward, second: Reward):
        self.first, self.second, self.uses_first = first, second, True

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        return (self.first if self.uses_first else self.second).relabel(rollout)


class PreferenceTraining(OnlineTraining):
    changing = (*OnlineTraining.changing, "feedback")

    def __init__(
        self,
        task: Task,
        env: Recorder,
        config: PreferencesConfig,
        teacher: Teacher,
        generator: torch.Generator,
    ):
        self._schedule, device = config, generator.device
        self.feedback = Feedback(task, config, teacher, generator)
        env.witnesses += [self.feedback.segments.watch, teacher.watch]
        rewards: list[Reward] = [
            NoveltyReward(config.pretraining.neighbour, device),
            self.feedback.reward,
        ]
        if config.normalise_rewards:  # Each by itself, since their sizes are unrelated.
            rewards = [ScaledReward(config.ppo.discount, device, x) for x in rewards]
        self._rewards = _TwoRewards(*rewards)
        unscaled = config.model_copy(update={"normalise_rewards": False})
        super().__init__("ppo", task, env, unscaled, generator, self._rewards)

    def _advance(self) -> Metrics:
        config, loop = self._schedule, self.loop
        assert isinstance(loop, OnPolicyLoop) and isinstance(loop.learner, PPO)
        self._rewards.uses_first = explores = self._rollouts < config.pretraining_rollouts
        loop.learner.epochs = (explores and config.pretraining.epochs) or config.ppo.epochs
        if self._rollouts == config.pretraining_rollouts:
            loop.learner.critic.forget()
        self.feedback.ask_until(config.queries_due(self._rollouts))
        return super()._advance() | self.feedback.metrics
