"""Scripted experts. Their demonstrations hold states and, for scores, rewards; never actions."""

import copy
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.files import atomic_path
from pipeline.envs.registry import Env, make_env
from pipeline.project.digests import fingerprint

_FOLDER = Path("data/benchmarks/demonstrations")


def _shortest_path(env: Env, observation: Any) -> int:
    """The first move of a breadth-first search through copies of a MiniGrid world."""
    start: Any = env.unwrapped
    frontier: deque[tuple[Any, int | None]] = deque([(start, None)])
    seen = {start.hash()}
    while True:
        world, first = frontier.popleft()
        for action in (2, 3, 5, 1, 0):  # forward, pick up, toggle, right, left
            after, move = copy.deepcopy(world), action if first is None else first
            if after.step(action)[1] > 0:
                return move
            if (key := after.hash()) not in seen:
                seen.add(key)
                frontier.append((after, move))


_EXPERTS: dict[str, Callable[[Env, Any], int]] = {
    "MiniGrid-DoorKey-5x5-v0": _shortest_path,
}


def demonstrations(task: str, kwargs: dict[str, Any], episodes: int = 100) -> Path:
    """A file of that expert's episodes, written if it is not there yet."""
    if (path := _FOLDER / f"{task}-{fingerprint(kwargs)[:8]}.npz").exists():
        return path
    steps = []
    with make_env(task, kwargs) as env:
        for seed in range(episodes):
            observation, is_over = env.reset(seed=seed)[0], False
            while not is_over:
                after, reward, *ends, _ = env.step(_EXPERTS[task](env, observation))
                steps.append((observation, after, reward, *ends))
                observation, is_over = after, any(ends)
    names = ("observations", "next_observations", "rewards", "terminals", "timeouts")
    columns: dict[str, Any] = dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **columns)
    return path
