"""PrefPPO (Lee et al., 2021): explore, then run PPO on a reward that a labeller's answers shape."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...core.preferences import Labeller
from ...core.protocols import Reward
from ...core.seeds import make_generator
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Metrics, Rollout
from ...datasets.store import write_tensors
from ...envs.recorder import Recorder
from ...envs.simulator import Simulator
from ...learners.ppo import PPO
from ...rewards.novelty import NoveltyReward
from ...rewards.scaling import ScaledReward
from ...rewards.scripted_labeller import ScriptedLabeller
from ..common.recipe import follow
from ..common.training import on_policy_loop
from ..loops.rounds import Rounds
from ..stage import Stage
from .config import PreferencesConfig
from .feedback import Feedback
from .files import preferences_path, reward_model_path


class _TwoRewards(Stateful):
    state_fields = ("first", "second")

    def __init__(self, first: Reward, second: Reward):
        self.first, self.second, self.uses_first = first, second, True

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        return (self.first if self.uses_first else self.second).relabel(rollout)


class PreferenceTraining(Rounds):
    state_fields = (*Rounds.state_fields, "loop", "feedback")

    def __init__(
        self,
        task: Task,
        env: Recorder,
        config: PreferencesConfig,
        labeller: Labeller,
        generator: torch.Generator,
    ):
        super().__init__(config)
        self._schedule, self._env, device = config, env, generator.device
        self.feedback = Feedback(task, config, labeller, generator)
        env.step_observers += [self.feedback.segments.watch, labeller.watch]
        rewards: list[Reward] = [
            NoveltyReward(config.pretraining.neighbour, device),
            self.feedback.reward,
        ]
        if config.normalise_rewards:  # Each is scaled by itself, since their sizes are unrelated.
            rewards = [ScaledReward(config.ppo.discount, device, x) for x in rewards]
        self._rewards = _TwoRewards(*rewards)
        unscaled = config.model_copy(update={"normalise_rewards": False})
        self.loop = on_policy_loop("ppo", task, env, unscaled, generator, self._rewards)
        self.policy = self.loop.policy

    def _advance(self) -> Metrics:
        config, loop = self._schedule, self.loop
        assert isinstance(loop.learner, PPO)
        self._rewards.uses_first = explores = self._rollouts < config.pretraining_rollouts
        loop.learner.epochs = (explores and config.pretraining.epochs) or config.ppo.epochs
        if self._rollouts == config.pretraining_rollouts:
            loop.learner.critic.forget()
        self.feedback.ask_until(config.queries_due(self._rollouts))
        return loop.advance(self._rollouts / config.rollouts) | self.feedback.metrics

    def _outcomes(self) -> Metrics:
        return self._env.take_outcomes()


def train(stage: Stage, person: Callable[[Task, Simulator], Labeller] | None = None) -> None:
    """Without a `person` to ask, a scripted labeller answers from the true reward."""
    config = stage.config("online", PreferencesConfig)

    def recipe(task: Task, env: Recorder) -> PreferenceTraining:
        draws = make_generator(stage.seed("teacher"), "whims")
        labeller = (
            person(task, env.simulator)
            if person
            else ScriptedLabeller(config.scripted, config.kept_steps, task.horizon, draws)
        )
        return PreferenceTraining(task, env, config, labeller, stage.generator("learning"))

    feedback = follow(stage, config, recipe).feedback
    assert feedback.preferences is not None
    write_tensors(preferences_path(stage.outputs), feedback.preferences)
    feedback.reward.model.save(reward_model_path(stage.outputs))
