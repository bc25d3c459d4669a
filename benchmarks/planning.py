"""MPPI against LQR, its speed on MuJoCo, and the probabilistic ensemble on known noise.

./run python -m benchmarks.planning lqr speed noise
"""

import argparse
import time
from statistics import median
from typing import Any

import numpy as np
import torch
from scipy.linalg import solve_discrete_are
from torch import Tensor

from benchmarks.plan import RECORDS
from pipeline.core.files import write_record
from pipeline.core.seeds import make_generator
from pipeline.core.task import Task
from pipeline.core.types import Transitions
from pipeline.core.worlds import Futures, World
from pipeline.dynamics.config import ProbabilisticConfig
from pipeline.dynamics.model_world import ModelWorld
from pipeline.dynamics.probabilistic_training import EnsembleFit, interval_coverage, new_ensemble
from pipeline.envs.physics import Physics
from pipeline.envs.registry import make_env
from pipeline.envs.scenes import hopper
from pipeline.planning.config import MPPIConfig
from pipeline.planning.mppi import MPPI
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.stage import usable_cores

SEEDS = (0, 1, 2)


def lqr(seed: int, steps: int = 60) -> dict[str, float]:
    """A mass on a line, from 16 random states. A step costs x^2 + v^2 + 0.1 a^2."""
    generator, task = make_generator(seed, "lqr"), Task("mass", "", 2, (-5.0,), (5.0,), steps)
    a, b = torch.tensor([[1, 0.1], [0, 1]]), torch.tensor([[0.005], [0.1]])

    def advance(states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return states @ a.T + actions @ b.T, -states.square().sum(1) - 0.1 * actions[:, 0] ** 2

    config = MPPIConfig(
        horizon=25, samples=48, iterations=10, noise=0.05, smoothing=0.5, discount=1.0
    )
    planner = MPPI(ModelWorld(advance, task), task, config, generator)
    states, plans, cost = torch.rand(16, 2, generator=generator) * 2 - 1, None, 0.0
    to_go = torch.tensor(solve_discrete_are(a, b, np.eye(2), [[0.1]])).float()
    optimal = float((states @ to_go * states).sum(1).mean())
    for _ in range(task.horizon):
        actions, plans = planner.act(states, None, plans)
        states, rewards = advance(states, actions)
        cost -= float(rewards.mean())
    return {"mppi": cost + float((states @ to_go * states).sum(1).mean()), "lqr": optimal}


class _GymnasiumLoop:
    def __init__(self, physics: Physics):
        self._physics, self._env = physics, make_env("Hopper-v5", {})
        self._env.reset(seed=0)

    def unroll(self, states: Tensor, actions: Tensor) -> Futures:
        body: Any = self._env.unwrapped
        starts, reached = self._physics.moment(states), []
        for positions, speeds, plan in zip(
            *(x.numpy() for x in (*starts[:2], actions)), strict=True
        ):
            body.set_state(positions, speeds)
            for action in plan:
                self._env.step(action)
                reached.append(np.concatenate([[body.data.time], body.data.qpos, body.data.qvel]))
        path = torch.from_numpy(np.array(reached)).view(*actions.shape[:2], -1)
        return self._physics.futures(states, actions, path)


def speed(seed: int) -> dict[str, float]:
    """Simulated steps a second of one MPPI on Hopper, in worlds that take turns at 30 states."""
    scene = hopper(is_quick=False)
    with Physics(scene, usable_cores()) as threaded, Physics(scene) as single:
        worlds: dict[str, World] = {
            "threads": threaded,
            "one_thread": single,
            "gymnasium": _GymnasiumLoop(single),
        }
        state, plan = single.first_state(1.5)[None], None
        rates: dict[str, list[float]] = {name: [] for name in worlds}
        for step in range(30):
            for name, world in worlds.items():
                planner = MPPI(world, single.task, MPPIConfig(), make_generator(seed, str(step)))
                began, before = time.perf_counter(), threaded.steps + single.steps
                actions, next_plan = planner.act(state, None, plan)
                took = time.perf_counter() - began
                rates[name].append((threaded.steps + single.steps - before) / took)
            state, plan = single.unroll(state, actions[:, None]).states[:, 1], next_plan
    return {name: median(x) for name, x in rates.items()} | {"cores": usable_cores()}


def noise(seed: int) -> dict[str, float]:
    """A pendulum whose speed is noisier when it is pushed hard. Data lies within 1 of 0."""
    generator, config = (
        make_generator(seed, "noise"),
        ProbabilisticConfig(hidden=[64, 64], steps=1000),
    )

    def draw(count: int, reach: float = 1.0) -> Transitions:
        angle, spin, push = torch.rand(3, count, generator=generator) * 2 - 1
        states = reach * torch.stack([angle, spin], 1)
        change = 0.1 * torch.stack([states[:, 1], push - 3 * (2 * states[:, 0]).sin()], 1)
        std = torch.stack([torch.full_like(push, 0.01), 0.01 + 0.05 * push.abs()], 1)
        after, never = states + change + std * torch.randn(count, 2, generator=generator), push > 2
        return Transitions(states, push[:, None], after, never, never)

    model = new_ensemble(train := draw(5000), config, False, generator)
    list(fit := EnsembleFit(model, train, draw(1000), config, generator))
    elites, record = fit.elites(), {}
    for reach in (1, 2, 4):
        steps = draw(5000, reach)
        record[f"disagreement_{reach}"] = float(
            elites.predict(steps.observations, steps.actions)[1].median()
        )
    return record | {"coverage": interval_coverage(elites, draw(5000))}


def main() -> None:
    parts = {part.__name__: part for part in (lqr, speed, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    torch.set_num_threads(1)
    for name in parser.parse_args().parts:
        for seed in SEEDS:
            write_record(RECORDS / "planning" / f"{name}-{seed}.json", parts[name](seed))


if __name__ == "__main__":
    run_command(main)
