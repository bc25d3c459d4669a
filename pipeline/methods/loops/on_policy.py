"""The on-policy loop: collect, refit the reward, relabel, update."""

from dataclasses import replace

import torch
from torch import Tensor

from ...core.protocols import BatchEnv, Learner, Policy, Reward
from ...core.state import Stateful
from ...core.types import Metrics, RecurrentRollout, Rollout
from ...learners.actor_critic import ActorCritic


class Carry(Stateful):
    """It carries a policy's state between rollouts. The first `memory` columns are a GRU's."""

    state_fields = ("state",)

    def __init__(self, memory: int = 0):
        self.memory = memory
        self.state: Tensor | None = None


@torch.no_grad()
def collect_rollout(
    env: BatchEnv,
    policy: Policy,
    steps: int,
    generator: torch.Generator,
    carry: Carry | None = None,
) -> Rollout:
    """Continue the environment's episodes for `steps` steps, with sampled actions."""
    carry, rows, states = carry or Carry(), [], []
    blank = env.observations.new_zeros(len(env.observations), carry.memory)
    for _ in range(steps):
        if carry.memory:
            states.append(blank if carry.state is None else carry.state[:, : carry.memory])
        actions, state = policy.act(env.observations, generator, carry.state)
        step = env.step(actions)
        carry.state = None if state is None else state.masked_fill(step.ended[:, None], 0)
        rows.append(Rollout(**step.columns(), unclipped_actions=actions))
    rollout = Rollout.stack(rows)
    return RecurrentRollout(**rollout.columns(), states=torch.stack(states)) if states else rollout


def on_policy_step(
    env: BatchEnv,
    learner: Learner,
    reward: Reward | None,
    steps: int,
    progress: float,
    generator: torch.Generator,
    carry: Carry | None = None,
) -> tuple[Rollout, Metrics]:
    """Without `reward`, the learner gets the environment's own."""
    rollout = collect_rollout(env, learner.policy, steps, generator, carry)
    metrics: Metrics = {}
    if reward is not None:
        rewards, metrics = reward.relabel(rollout)
        rollout = replace(rollout, rewards=rewards)
    metrics["reward"] = float(rollout.rewards.mean())
    if rollout.ended.any():
        metrics["length"] = float(rollout.episode_steps[rollout.ended].float().mean())
    return rollout, metrics | learner.update(rollout, progress)


class OnPolicyLoop(Stateful):
    """It trains from scratch, so the policy's observation statistics follow what it meets.

    The first rollout only sets them. Each later one has at least `statistics_weight` in them.
    """

    state_fields = ("learner", "_env", "_reward", "_carry", "_generator", "_rollouts")

    def __init__(
        self,
        env: BatchEnv,
        learner: ActorCritic,
        steps: int,
        generator: torch.Generator,
        reward: Reward | None = None,
        statistics_weight: float | None = 0.0,  # None leaves the statistics alone.
    ):
        self._env, self.learner, self._reward, self._steps = env, learner, reward, steps
        self._generator, self._statistics_weight = generator, statistics_weight
        self.policy, self._carry, self._rollouts = learner.policy, Carry(learner.policy.memory), 0

    def advance(self, progress: float) -> Metrics:
        env, steps, generator, carry = self._env, self._steps, self._generator, self._carry
        if self._rollouts or self._statistics_weight is None:
            rollout, metrics = on_policy_step(
                env, self.learner, self._reward, steps, progress, generator, carry
            )
        else:
            rollout, metrics = collect_rollout(env, self.policy, steps, generator, carry), {}
        self._rollouts += 1
        if self._statistics_weight is not None:
            weight = max(1 / self._rollouts, self._statistics_weight)
            self.policy.normaliser.blend(rollout.observations.flatten(0, 1), weight)
        return metrics
