"""Whole episodes of a policy in the simulator."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from ..core.protocols import Policy
from ..core.seeds import derive_seed, make_generator
from ..core.state import Memo, no_memo
from ..core.task import Task
from ..core.types import Step
from .simulator import Simulator

_SIDE_BY_SIDE = 64


class RandomPolicy:
    """Uniform actions: the zero of the score."""

    def __init__(self, task: Task):
        self._low, self._high = task.action_bounds()
        self._is_discrete = task.is_discrete

    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        draws = torch.rand(len(observations), len(self._low), generator=generator)
        if self._is_discrete:
            return torch.nn.functional.one_hot(draws.argmax(1), len(self._low)).float(), state
        return self._low.lerp(self._high, draws), state


def play_in_batches(
    task: Task, policy: Policy, episodes: int, seed: int, sampled: bool, threads: int = 1
) -> Iterator[Callable[[], list[Step]]]:
    """Each function plays some of the episodes. None depends on another having run."""
    if isinstance(policy, torch.nn.Module):
        policy = copy.deepcopy(policy).cpu()

    def batch(first: int) -> list[Step]:
        stream = f"actions from {first}" if first else "actions"
        generator = make_generator(seed, stream) if sampled else None
        count = min(_SIDE_BY_SIDE, episodes - first)
        playing, steps, owners, state = torch.arange(count), [], [], None
        with Simulator(task, count, derive_seed(seed, f"from {first}"), threads) as simulator:
            while len(playing):
                actions, state = policy.act(simulator.observations, generator, state)
                steps.append(simulator.step(actions))
                owners.append(playing)
                if not (going := ~steps[-1].ended).all():
                    simulator.keep(going)
                    playing, state = playing[going], None if state is None else state[going]
        joined, owner = Step.concatenate(steps), torch.cat(owners)
        return [joined[owner == episode] for episode in range(count)]

    return (partial(batch, first) for first in range(0, episodes, _SIDE_BY_SIDE))


def play(
    task: Task,
    policy: Policy,
    episodes: int,
    seed: int,
    sampled: bool,
    threads: int = 1,
    memo: Memo = no_memo,
) -> Iterator[Step]:
    """Yield each episode's (T,) steps. The same seed gives every policy the same start states."""

    def columns(batch: Callable[[], list[Step]]) -> list[dict[str, Tensor]]:
        return [episode.columns() for episode in batch()]

    for number, batch in enumerate(play_in_batches(task, policy, episodes, seed, sampled, threads)):
        yield from (Step(**x) for x in memo(f"{seed}/{number}", partial(columns, batch)))
