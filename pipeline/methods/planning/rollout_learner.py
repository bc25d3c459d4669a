"""The planners' baselines: VPG or PPO, trained at every step on rollouts from the present state."""

import torch
from torch import Tensor

from ...core.seeds import weights_generator
from ...core.state import Stateful
from ...core.types import Metrics, Step
from ...core.worlds import Futures
from ...envs.physics import Physics
from ...learners.policy_gradient import PolicyGradient
from ...learners.ppo import PPO
from ...nets.policy import GaussianPolicy
from ..loops.on_policy import collect_rollout
from .config import PlanningConfig


class _FromHere:
    """A `BatchEnv` whose episodes all start at one state, and never end."""

    def __init__(self, world: Physics, state: Tensor, count: int):
        self._world, self._states, self._steps = world, state.expand(count, -1), 0
        self._bounds, self.observations = world.task.action_bounds(), world.observe(self._states)

    def step(self, actions: Tensor) -> Step:
        before, actions = self.observations, actions.clamp(*self._bounds)
        futures = self._world.unroll(self._states, actions[:, None])
        self._states, self._steps = futures.states[:, 1], self._steps + 1
        self.observations, rewards = self._world.observe(self._states), futures.rewards[:, 0]
        never, count = ~futures.alive[:, 1], torch.full(rewards.shape, self._steps)
        return Step(
            before, actions, self.observations, never, never, rewards, 0 * rewards, never, count
        )


class RolloutLearner(Stateful):
    state_fields = ("_learner", "_generator")

    def __init__(
        self, name: str, world: Physics, config: PlanningConfig, generator: torch.Generator
    ):
        self._world, self._config, self._generator = world, config.rehearsal, generator
        weights = weights_generator(generator)
        self.policy = GaussianPolicy.for_task(world.task, self._config.hidden, weights)
        self.policy.reset_log_std(self._config.log_std)
        self._learner = (
            PPO(self.policy, config.ppo, generator)
            if name == "ppo"
            else PolicyGradient(self.policy, config.vpg, generator)
        )

    def decide(self, state: Tensor) -> tuple[Tensor, Metrics]:
        env = _FromHere(self._world, state, self._config.rollouts)
        self._rollout = collect_rollout(env, self.policy, self._config.steps, self._generator)
        return self.policy.act(self._world.observe(state))[0], {}

    def learn(self, step: Futures) -> Metrics:
        return self._learner.update(self._rollout, progress=0.0)
