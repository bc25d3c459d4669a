"""One lifelong run without resets, in which the goal changes on a schedule: decide, act, learn."""

import time
from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor

from ...core.files import write_record
from ...core.protocols import Policy
from ...core.state import Training
from ...core.types import Metrics
from ...core.worlds import Futures
from ...envs.physics import Physics
from ...envs.scenes import scene_named
from ..stage import Stage
from .config import PlanningConfig
from .planners import AdaptivePlanner, Planner
from .rollout_learner import RolloutLearner

_REPORTS = 100


class Agent(Protocol):
    def decide(self, state: Tensor) -> tuple[Tensor, Metrics]:
        """Return the (1, A) action for a (1, S) state."""

    def learn(self, step: Futures) -> Metrics:
        """Learn from the one real step that followed."""


class FixedPolicyAgent:
    """Follow a policy, and neither plan nor learn."""

    def __init__(self, world: Physics, policy: Policy, generator: torch.Generator | None = None):
        self._world, self._policy, self._generator = world, policy, generator

    def decide(self, state: Tensor) -> tuple[Tensor, Metrics]:
        return self._policy.act(self._world.observe(state), self._generator)[0], {}

    def learn(self, step: Futures) -> Metrics:
        return {}


def new_agent(
    name: str, world: Physics, config: PlanningConfig, generator: torch.Generator
) -> Agent:
    if name in ("vpg", "ppo"):
        return RolloutLearner(name, world, config, generator)
    if name == "aop":
        return AdaptivePlanner(world, config, generator)
    return Planner(world, config, generator, has_values=name == "polo")


class LifelongRun(Training):
    """A report has the means since the one before, and the `totals` so far."""

    state_fields = ("_agent", "_state", "_step", "_recent", "totals")

    def __init__(self, world: Physics, agent: Agent, config: PlanningConfig):
        self._world, self._agent, self._config = world, agent, config
        self._state, self._step = world.first_state(config.goal_at(0))[None], 0
        self._recent: dict[str, list[float]] = {}
        self.totals = dict.fromkeys(
            ("total_reward", "simulator_steps", "planning_seconds", "update_seconds"), 0.0
        )

    def _live(self) -> Metrics:
        world, state = self._world, self._state.clone()
        state[:, -1] = goal = self._config.goal_at(self._step)
        began, simulated = time.perf_counter(), world.steps
        actions, facts = self._agent.decide(state)
        self.totals["planning_seconds"] += time.perf_counter() - began
        self.totals["simulator_steps"] += world.steps - simulated
        step, began = world.unroll(state, actions[:, None]), time.perf_counter()
        facts |= self._agent.learn(step)
        self.totals["update_seconds"] += time.perf_counter() - began
        self.totals["total_reward"] += (reward := float(step.rewards))
        self._state, self._step = step.states[:, 1], self._step + 1
        return {"reward": reward, "goal": goal, **facts}

    def steps(self) -> Iterator[Metrics]:
        while self._step < self._config.steps:
            for name, value in self._live().items():
                self._recent.setdefault(name, []).append(value)
            if self._step * _REPORTS % self._config.steps >= _REPORTS:
                yield {}
                continue
            means = {name: sum(values) / len(values) for name, values in self._recent.items()}
            self._recent = {}
            yield {"step": self._step, **means, **self.totals}


def train(stage: Stage) -> None:
    """An agent that learns a policy leaves it behind."""
    config, path = stage.config("online", PlanningConfig), stage.outputs.policy
    with Physics(scene_named(config.scene), stage.threads) as world:
        agent = new_agent(stage.settings["learner"], world, config, stage.generator("agent"))
        stage.train("train", life := LifelongRun(world, agent, config), config.steps)
    write_record(path.with_name("life.json"), life.totals)
    if policy := getattr(agent, "policy", None):
        policy.save(path)
