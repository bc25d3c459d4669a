"""The agents that plan in a lifelong run: MPPI, POLO and Adaptive Online Planning."""

import torch
from torch import Tensor

from ...core.state import Stateful
from ...core.types import Metrics
from ...core.worlds import Futures
from ...envs.physics import Physics
from ...planning.adaptive import bellman_errors, needed_horizon, relative_gain
from ...planning.mppi import MPPI, shifted
from ...planning.prior import Prior, follow_policy
from ...planning.values import ValueEnsemble
from .config import PlanningConfig


def _values(world: Physics, config: PlanningConfig, generator: torch.Generator) -> ValueEnsemble:
    sizes = world.task.observation_size, config.mppi.discount
    return ValueEnsemble(world.observe, *sizes, config.values, generator)


def _learn_values(values: ValueEnsemble, step: Futures) -> Metrics:
    before, after = step.states[0]
    return values.learn(before, step.rewards[0, 0], after)


class Planner(Stateful):
    """Plan by MPPI. With values this is POLO, which adds one to the end of each plan."""

    state_fields = ("_plan", "_values", "_generator")

    def __init__(
        self, world: Physics, config: PlanningConfig, generator: torch.Generator, has_values: bool
    ):
        self._generator = generator
        self._values = _values(world, config, generator) if has_values else None
        terminal_value = self._values.optimistic if self._values else None
        self._mppi = MPPI(world, world.task, config.mppi, generator, terminal_value)
        self._plan: Tensor | None = None

    def decide(self, state: Tensor) -> tuple[Tensor, Metrics]:
        actions, self._plan = self._mppi.act(state, None, self._plan)
        return actions, {}

    def learn(self, step: Futures) -> Metrics:
        return _learn_values(self._values, step) if self._values else {}


class AdaptivePlanner(Stateful):
    state_fields = ("_plan", "_values", "_generator", "_prior")

    def __init__(self, world: Physics, config: PlanningConfig, generator: torch.Generator):
        self._world, self._config, self._generator = world, config, generator
        self._values = _values(world, config, generator)
        terminal_value = self._values.optimistic if config.adaptive.terminal_value else None
        self._mppi = MPPI(world, world.task, config.mppi, generator, terminal_value)
        self._plan: Tensor | None = None
        self._prior = Prior(world.task, config.prior, generator)
        self.policy = self._prior.policy

    def _horizon(self, path: Futures) -> int:
        config, states = self._config.adaptive, path.states[0]
        if self._values.each(states[:1]).std() > config.std_limit:
            return self._config.mppi.horizon
        values = self._values.optimistic(states)
        errors = bellman_errors(path.rewards[0], values, self._config.mppi.discount)
        needed = needed_horizon(errors, config.error_limit)
        return min(max(needed, config.min_horizon), self._config.mppi.horizon)

    def _improve(self, best: Futures, gain: float) -> tuple[Futures, int]:
        config, score = self._config.adaptive, float(self._mppi.score(best))
        for done in range(self._config.mppi.iterations):
            is_worth_it = gain > (config.later_gain if done else config.first_gain)
            if not is_worth_it and torch.rand((), generator=self._generator) >= config.persistence:
                return best, done
            best = self._mppi.improve(best)
            gain = relative_gain(new := float(self._mppi.score(best)), score)
            score = new
        return best, self._config.mppi.iterations

    def decide(self, state: Tensor) -> tuple[Tensor, Metrics]:
        world, mppi = self._world, self._mppi
        kept = world.unroll(state, mppi.blank_plans(1) if self._plan is None else self._plan)
        proposed = follow_policy(
            world, world.observe, self.policy, state, self._config.mppi.horizon
        )
        gain = relative_gain(float(mppi.score(kept)), float(mppi.score(proposed)))
        start = kept if gain > 0 else proposed
        horizon = self._horizon(start)
        self._best, iterations = self._improve(start.first(horizon), gain)
        # What lay beyond the horizon is kept for later.
        self._plan = shifted(torch.cat([self._best.actions, start.actions[:, horizon:]], 1))
        facts = {"horizon": horizon, "iterations": iterations, "follows_prior": float(gain <= 0)}
        return self._best.actions[:, 0], facts

    def learn(self, step: Futures) -> Metrics:
        seen = self._world.observe(self._best.states[0, :-1])
        return _learn_values(self._values, step) | self._prior.learn(seen, self._best.actions[0])
