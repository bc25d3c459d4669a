"""Gymnasium tasks as a `BatchEnv`."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from gymnasium.envs.mujoco.mujoco_env import MujocoEnv
from torch import Tensor

from ..core.seeds import derive_seed
from ..core.state import Stateful
from ..core.task import Task
from ..core.types import Step
from .registry import Env
from .spaces import make_flat_env


def is_mujoco(task: Task) -> bool:
    with make_flat_env(task) as env:
        inner = env.unwrapped
    return isinstance(inner, MujocoEnv)


def replay(env: Env, origin: Any, actions: Iterable[Any]) -> None:
    """Into an episode, from the copy's first, seeded reset."""
    if origin is not None:
        env.np_random.bit_generator.state = origin
        env.reset()
    for action in actions:
        env.step(action.copy())


class Simulator(Stateful):
    """`count` copies of a task, each with its own seed, on the CPU. A range picks some of them.

    Threads speed up MuJoCo's larger bodies, and never change a result.
    Its state is how each episode began and the actions since, which any seeded task can replay.
    """

    def __init__(self, task: Task, count: int | range, seed: int, threads: int = 1):
        self._bounds = task.action_bounds()
        self.seeds = seeds = [
            derive_seed(seed, str(i)) for i in (range(count) if isinstance(count, int) else count)
        ]
        self._envs = [make_flat_env(task) for _ in seeds]
        starts = [env.reset(seed=x)[0] for env, x in zip(self._envs, seeds, strict=True)]
        self.observations = torch.tensor(np.array(starts), dtype=torch.float32)
        self._episode_steps = torch.zeros(len(seeds), dtype=torch.long)
        # Each episode's random state before its reset (None for the first), and its actions.
        self._histories: list[tuple[Any, list[Any]]] = [(None, []) for _ in seeds]
        # Whether the task called each last step a success: 1, 0, or -1 if it did not say.
        self.verdicts = torch.full((len(seeds),), -1)
        self._threads = threads if isinstance(self._envs[0].unwrapped, MujocoEnv) else 1
        self._pool = ThreadPoolExecutor(self._threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        for env in self._envs:
            env.close()

    def step(self, actions: Tensor) -> Step:
        actions = actions.clamp(*self._bounds)
        count, commands = len(self._envs), actions.numpy()
        successors, current = np.empty((2, *self.observations.shape), np.float32)
        rewards, verdicts = np.empty(count, np.float32), np.empty(count, int)
        terminated, truncated = np.empty((2, count), bool)

        def advance(thread: int) -> None:
            for i in range(thread, count, self._threads):
                env = self._envs[i]
                successors[i], rewards[i], terminated[i], truncated[i], info = env.step(commands[i])
                verdicts[i] = info.get("success", info.get("is_success", -1))
                self._histories[i][1].append(commands[i].copy())
                current[i] = successors[i]
                if terminated[i] or truncated[i]:
                    self._histories[i] = env.np_random.bit_generator.state, []
                    current[i] = env.reset()[0]

        others = [self._pool.submit(advance, x) for x in range(1, min(self._threads, count))]
        advance(0)
        for other in others:
            other.result()
        step = Step(
            observations=self.observations,
            actions=actions,
            next_observations=torch.from_numpy(successors),
            terminated=torch.from_numpy(terminated),
            truncated=torch.from_numpy(truncated & ~terminated),
            rewards=torch.from_numpy(rewards),
            uncertainty=torch.zeros(count),
            diverged=torch.zeros(count, dtype=torch.bool),
            episode_steps=self._episode_steps + 1,
        )
        self.observations, self.verdicts = torch.from_numpy(current), torch.from_numpy(verdicts)
        self._episode_steps = step.episode_steps.masked_fill(step.ended, 0)
        return step

    def origin(self, env: int) -> Any:
        """With that copy's seed, it fixes how its present episode began."""
        return self._histories[env][0]

    def keep(self, wanted: Tensor) -> None:
        """Drop the copies where the mask is false, so that finished ones cost nothing."""
        self._envs = list(compress(self._envs, wanted.tolist()))
        self._histories = list(compress(self._histories, wanted.tolist()))
        self.observations = self.observations[wanted]
        self._episode_steps = self._episode_steps[wanted]

    def capture(self) -> dict[str, Any]:
        histories = [
            (random, torch.tensor(np.array(actions))) for random, actions in self._histories
        ]
        return {"histories": histories, "observations": self.observations}

    def restore(self, state: dict[str, Any], device: torch.device | str = "cpu") -> None:
        """Into a simulator that has not been stepped."""
        self._histories = [
            (random, list(actions.numpy())) for random, actions in state["histories"]
        ]
        for env, (random, actions) in zip(self._envs, self._histories, strict=True):
            replay(env, random, actions)
        self.observations = state["observations"]
        self._episode_steps = torch.tensor([len(actions) for _, actions in self._histories])
