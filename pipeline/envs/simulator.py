"""Gymnasium tasks as a `BatchEnv`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
from .locomotion import Locomotion, Rows, gait_name
from .registry import Env
from .spaces import make_flat_env

_MOST_SPARES = 64
# Spare copies go by gait and horizon. Making one costs 60 steps, and a seeded reset renews it.
_spare_envs: dict[tuple[str, int], list[Env]] = defaultdict(list)


def is_mujoco(task: Task) -> bool:
    if gait_name(task):
        return True
    with make_flat_env(task) as env:
        inner = env.unwrapped
    return isinstance(inner, MujocoEnv)


def replay(env: Env, origin: Any, actions: Iterable[Any]) -> None:
    """Bring a copy that has had only its first, seeded reset to a point in an episode."""
    if origin is not None:
        env.np_random.bit_generator.state = origin
        env.reset()
    for action in actions:
        env.step(action.copy())


class Simulator(Stateful):
    """Step `count` copies of a task on the CPU, each with its own seed. A range picks among them.

    Threads speed up MuJoCo's larger bodies, and never change a result.
    Its state is how each episode began and the actions since, which any seeded task can replay.
    """

    def __init__(self, task: Task, count: int | range, seed: int, threads: int = 1):
        self.task, self._bounds = task, task.action_bounds()
        self.seeds = seeds = [
            derive_seed(seed, str(i)) for i in (range(count) if isinstance(count, int) else count)
        ]
        self._spares = _spare_envs[name, task.horizon] if (name := gait_name(task)) else None
        self._envs = [self._spares.pop() if self._spares else make_flat_env(task) for _ in seeds]
        self._made = self._envs
        starts = [env.reset(seed=x)[0] for env, x in zip(self._envs, seeds, strict=True)]
        self.observations = torch.tensor(np.array(starts), dtype=torch.float32)
        self._episode_steps = np.zeros(len(seeds), np.int64)
        # Each has the random state before its reset (None for the first), and its actions.
        self._histories: list[tuple[Any, list[Any]]] = [(None, []) for _ in seeds]
        # Each is 1 if the task called the last step a success, 0 if not, and -1 if it did not say.
        self.verdicts = torch.full((len(seeds),), -1)
        self._threads = threads if isinstance(self._envs[0].unwrapped, MujocoEnv) else 1
        self._pool = ThreadPoolExecutor(self._threads)
        # For a lone copy, Gymnasium's own step is quicker.
        self._gait = Locomotion.of(task, self._envs) if len(seeds) > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        made, self._made = self._made, []
        if self._spares is not None:
            self._spares += made[:_MOST_SPARES]
        else:
            for env in made:
                env.close()

    def _in_threads(self, advance: Callable[[range], None]) -> None:
        count, threads = len(self._envs), self._threads
        shares = [range(thread, count, threads) for thread in range(min(threads, count))]
        others = [self._pool.submit(advance, share) for share in shares[1:]]
        advance(shares[0])
        for other in others:
            other.result()

    def _outcomes(self, commands: Rows, episode_steps: Rows) -> tuple[Rows, ...]:
        """Return observations, rewards, terminations, truncations and verdicts."""
        count = len(self._envs)
        verdicts = np.full(count, -1)
        if self._gait:
            self._in_threads(partial(self._gait.advance, actions=commands))
            return *self._gait.outcomes(commands), episode_steps >= self.task.horizon, verdicts
        successors = np.empty(self.observations.shape, np.float32)
        rewards, (terminated, truncated) = np.empty(count, np.float32), np.empty((2, count), bool)

        def advance(copies: range) -> None:
            for i in copies:
                outcome = self._envs[i].step(commands[i])
                successors[i], rewards[i], terminated[i], truncated[i], info = outcome
                verdicts[i] = info.get("success", info.get("is_success", -1))

        self._in_threads(advance)
        return successors, rewards, terminated, truncated, verdicts

    def step(self, actions: Tensor) -> Step:
        actions = actions.clamp(*self._bounds)
        commands, episode_steps = actions.numpy(), self._episode_steps + 1
        successors, rewards, terminated, truncated, verdicts = self._outcomes(
            commands, episode_steps
        )
        for (_, history), command in zip(self._histories, commands.copy(), strict=True):
            history.append(command)
        current, self._episode_steps = successors.copy(), episode_steps.copy()
        for i in (terminated | truncated).nonzero()[0]:
            self._histories[i] = self._envs[i].np_random.bit_generator.state, []
            current[i], self._episode_steps[i] = self._envs[i].reset()[0], 0
        step = Step(
            observations=self.observations,
            actions=actions,
            next_observations=torch.from_numpy(successors),
            terminated=torch.from_numpy(terminated),
            truncated=torch.from_numpy(truncated & ~terminated),
            rewards=torch.from_numpy(rewards),
            uncertainty=torch.zeros(len(current)),
            diverged=torch.zeros(len(current), dtype=torch.bool),
            episode_steps=torch.from_numpy(episode_steps),
        )
        self.observations, self.verdicts = torch.from_numpy(current), torch.from_numpy(verdicts)
        return step

    def origin(self, env: int) -> Any:
        """Return the random state from which a copy's present episode began."""
        return self._histories[env][0]

    def keep(self, wanted: Tensor) -> None:
        """Drop the copies where the mask is false, so that finished ones cost nothing."""
        self._envs = list(compress(self._envs, wanted.tolist()))
        self._histories = list(compress(self._histories, wanted.tolist()))
        self.observations = self.observations[wanted]
        self._episode_steps = self._episode_steps[wanted.numpy()]
        if self._gait and self._envs:
            self._gait = Locomotion.of(self.task, self._envs)

    def capture(self) -> dict[str, Any]:
        histories = [
            (random, torch.tensor(np.array(actions))) for random, actions in self._histories
        ]
        return {"histories": histories, "observations": self.observations}

    def restore(self, state: dict[str, Any], device: torch.device | str = "cpu") -> None:
        """Replay the stored episodes. The simulator must not have been stepped."""
        self._histories = [
            (random, list(actions.numpy())) for random, actions in state["histories"]
        ]
        for env, (random, actions) in zip(self._envs, self._histories, strict=True):
            replay(env, random, actions)
        self.observations = state["observations"]
        self._episode_steps = np.array([len(actions) for _, actions in self._histories])
