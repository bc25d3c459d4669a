"""PrefPPO (Lee et al., 2021): explore, then run PPO on a reward that a labeller's answers shape."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.preferences import Labeller
from ...core.protocols import Reward
from ...core.state import Stateful
from ...core.types import Metrics, Rollout
from ...envs.recorder import Recorder
from ...learners.ppo import PPO
from ...rewards.novelty import NoveltyReward
from ...rewards.scaling import ScaledReward
from ...rewards.segments import Segments
from ..common.recipe import train_loop
from ..common.training import on_policy_loop
from ..stage import Stage
from .config import PreferencesConfig
from .feedback import Feedback


@dataclass
class _PhasedReward(Stateful):
    state_fields = ("novelty", "preferred")

    novelty: Reward
    preferred: Reward
    explores: bool = True

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        return (self.novelty if self.explores else self.preferred).relabel(rollout)


class PreferenceLoop(Stateful):
    state_fields = ("_loop", "feedback", "_rollouts")

    def __init__(
        self,
        env: Recorder,
        config: PreferencesConfig,
        labeller: Labeller,
        generator: torch.Generator,
    ):
        queries, device = config.queries, generator.device
        segments = Segments(min(queries.segment_length, env.task.horizon), config.kept_steps)
        env.step_observers += [segments.watch, labeller.watch]
        self.feedback = Feedback(
            env.task, segments, labeller, queries, config.reward_model, generator
        )

        def scaled(reward: Reward) -> Reward:
            """Each is scaled by itself, since their sizes are unrelated."""
            discount = config.ppo.discount
            return ScaledReward(discount, device, reward) if config.normalise_rewards else reward

        novelty = NoveltyReward(config.pretraining.neighbour, device)
        self._reward = _PhasedReward(scaled(novelty), scaled(self.feedback.reward))
        unscaled = config.model_copy(update={"normalise_rewards": False})
        self._loop = on_policy_loop("ppo", env, unscaled, generator, self._reward)
        self.policy, self._config, self._rollouts = self._loop.policy, config, 0

    def advance(self, progress: float) -> Metrics:
        config, learner = self._config, self._loop.learner
        assert isinstance(learner, PPO)
        self._reward.explores = explores = self._rollouts < config.pretraining_rollouts
        learner.epochs = (explores and config.pretraining.epochs) or config.ppo.epochs
        if self._rollouts == config.pretraining_rollouts:
            learner.critic.forget()
        self.feedback.ask_until(config.queries_due(self._rollouts))
        self._rollouts += 1
        return self._loop.advance(progress) | self.feedback.metrics


def train(stage: Stage, config: PreferencesConfig, env: Recorder, labeller: Labeller) -> None:
    loop = PreferenceLoop(env, config, labeller, stage.generator("learning"))
    train_loop(stage, config, loop, [env.task], env.take_outcomes)
    loop.feedback.save(stage.outputs)
