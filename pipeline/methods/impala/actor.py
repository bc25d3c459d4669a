"""One of IMPALA's actors: a level, a seed, and a copy of the policy as it was last sent."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...core.seeds import make_generator
from ...core.state import Stateful
from ...core.task import Task
from ...core.types import Metrics, RecurrentRollout
from ...envs.recorder import Recorder
from ...envs.simulator import Simulator
from ...learners.vtrace import Unroll, cuts
from ...nets.policy import NetPolicy
from ...rewards.scaling import ScaledReward
from ..common.training import new_policy
from ..loops.on_policy import Carry, collect_rollout
from .config import ImpalaConfig, RewardClip

Weights = dict[str, Tensor]
State = dict[str, Any]


@dataclass(frozen=True)
class Delivery:
    unroll: Unroll
    outcomes: Metrics  # They describe the episodes that ended in the unroll.
    state: State  # From this state, another actor can take over.


def clipped(rewards: Tensor, kind: RewardClip) -> Tensor:
    if kind == "soft":
        return 5 * (rewards / 5).tanh() * torch.where(rewards < 0, 0.3, 1.0)
    return rewards.clamp(-1, 1) if kind == "unit" else rewards


class _FeatureRecorder:
    """Keep a policy's features as it acts, so that likelihoods need no second pass."""

    def __init__(self, policy: NetPolicy):
        self._policy = policy
        self.features: list[Tensor] = []

    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        self.features.append(features := self._policy.features(observations, state))
        return self._policy.choose(features, generator), features if self._policy.memory else None


class LevelActor(Stateful):
    state_fields = ("_env", "_carry", "_scaling", "_generator")

    def __init__(self, level: Task, config: ImpalaConfig, seed: int, state: State | None = None):
        self._config, self._generator = config, make_generator(seed, "actions")
        self._observed = torch.uint8 if level.image_shape else torch.float32
        normalises = config.normalise_observations
        self._policy = new_policy(level, config.policy, normalises, self._generator)
        self._env = Recorder(Simulator(level, config.envs, seed))
        self._carry = Carry(self._policy.memory)
        self._scaling = ScaledReward(config.vtrace.discount, self._generator.device)
        if state:
            self.restore(state)

    @torch.no_grad()
    def unroll(self, weights: Weights) -> Delivery:
        config, policy = self._config, self._policy
        policy.load_state_dict(weights)
        recorder, count = _FeatureRecorder(policy), config.rollout_steps
        steps = collect_rollout(self._env, recorder, count, self._generator, self._carry)
        steps = replace(steps, rewards=clipped(steps.rewards, config.reward_clip))
        if config.normalise_rewards:
            steps = replace(steps, rewards=self._scaling.relabel(steps)[0])
        steps = steps.map(lambda column: column.transpose(0, 1))
        actions = policy.to_units(steps.unclipped_actions)
        distribution = policy.distribution(torch.stack(recorder.features, 1))
        states = steps.states if isinstance(steps, RecurrentRollout) else actions[..., :0]
        unroll = Unroll(
            observations=steps.observations.to(self._observed),
            actions=actions,
            log_likelihoods=distribution.log_likelihood(actions),
            rewards=steps.rewards,
            terminated=steps.terminated,
            truncated=steps.truncated,
            starts=steps.episode_steps == 1,
            first_states=states[:, 0],
            successors=steps.next_observations[cuts(steps.truncated)].to(self._observed),
        )
        outcomes = self._env.take_outcomes() | {"episodes": float(steps.ended.sum())}
        return Delivery(unroll, outcomes, self.capture())


MakeActor = Callable[[State | None], LevelActor]
