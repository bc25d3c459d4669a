"""A policy that clones a planner's own plans, and proposes the next one."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..core.protocols import Policy
from ..core.seeds import random_rows, weights_generator
from ..core.state import Stateful
from ..core.task import Task
from ..core.types import Metrics
from ..core.worlds import Futures, World
from ..nets.descent import Descent
from ..nets.policy import GaussianPolicy
from .config import PriorConfig


def follow_policy(
    world: World, observe: Callable[[Tensor], Tensor], policy: Policy, states: Tensor, steps: int
) -> Futures:
    """Unroll the policy's greedy actions in closed loop."""
    pieces = []
    for _ in range(steps):
        pieces.append(world.unroll(states, policy.act(observe(states))[0][:, None]))
        states = pieces[-1].states[:, 1]
    joined = Futures.stack(pieces).map(lambda x: x[:, :, -1].transpose(0, 1))
    first = pieces[0]
    path = torch.cat([first.states[:, :1], joined.states], 1)
    alive = torch.cat([first.alive[:, :1], joined.alive], 1).cummin(1).values
    return Futures(path, joined.actions, joined.rewards * alive[:, :-1], alive)


class Prior(Stateful):
    state_fields = ("policy", "_descent", "_pairs", "_generator", "_plans")

    def __init__(self, task: Task, config: PriorConfig, generator: torch.Generator):
        self._config, self._generator, self._plans = config, generator, 0
        self.policy = GaussianPolicy.for_task(task, config.hidden, weights_generator(generator))
        self._descent = Descent(self.policy.net.parameters(), config.learning_rate)
        self._pairs = torch.empty(0, task.observation_size + task.action_size)

    def learn(self, observations: Tensor, actions: Tensor) -> Metrics:
        """Clone one plan's (H, A) actions in its (H, O) observations."""
        config, policy, size = self._config, self.policy, observations.shape[1]
        trusted = math.ceil(config.trusted_share * len(actions))
        new = torch.cat([observations, actions], 1)[:trusted]
        self._pairs, self._plans = torch.cat([self._pairs, new])[-config.memory :], self._plans + 1
        if self._plans % config.every:
            return {}
        shape = config.steps, config.batch_size
        for rows in random_rows(len(self._pairs), shape, self._generator):
            seen, done = self._pairs[rows].tensor_split([size], 1)
            self._descent.step(loss := policy.cloning_loss(policy.outputs(seen), done))
        return {"policy_loss": float(loss.detach())}
