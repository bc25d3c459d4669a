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
from ..core.threads import single_threaded
from ..core.types import Played, Step
from .simulator import Simulator, is_mujoco
from .workers import can_fork, in_processes

SIDE_BY_SIDE = 64


class RandomPolicy:
    """It draws uniform actions, whose return is the zero of the score."""

    def __init__(self, task: Task, device: torch.device | str = "cpu"):
        self._low, self._high = task.action_bounds(device)
        self._is_discrete = task.is_discrete

    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        shape = len(observations), len(self._low)
        draws = torch.rand(shape, generator=generator, device=self._low.device)
        if self._is_discrete:
            return torch.nn.functional.one_hot(draws.argmax(1), len(self._low)).float(), state
        return self._low.lerp(self._high, draws), state


def _play_share(
    task: Task, policy: Policy, seed: int, sampled: bool, count: int, share: range
) -> list[Step]:
    """The policy always acts on `count` rows, so no episode depends on who plays the others."""
    generator = make_generator(seed, "actions") if sampled else None
    window = task.state_layout
    states = torch.zeros(count, window.state_size)
    playing, steps, owners, memory = torch.tensor(share), [], [], None
    with Simulator(task, share, seed) as simulator, single_threaded():
        with torch.inference_mode():
            own = window.first(simulator.observations)
            while len(playing):
                actions, memory = policy.act(states.index_copy_(0, playing, own), generator, memory)
                step = simulator.step(window.limited(own, actions.index_select(0, playing)))
                later = window.after(own, step.actions, step.next_observations)
                seen = {"observations": own, "next_observations": later}
                steps.append(Played(**step.columns() | seen, verdicts=simulator.verdicts))
                owners.append(playing)
                own = later
                if (ended := step.ended).any():
                    simulator.keep(~ended)
                    playing, own = playing[~ended], own[~ended]
        joined, owner = Played.concatenate(steps), torch.cat(owners)
        return [joined[(owner == episode).nonzero()[:, 0]] for episode in share]


def play_in_batches(
    task: Task, policy: Policy, episodes: int, seed: int, sampled: bool, threads: int = 1
) -> Iterator[Callable[[], list[Step]]]:
    """Each function plays some of the episodes. None depends on another having run."""
    if isinstance(policy, torch.nn.Module):
        policy = copy.deepcopy(policy).cpu()

    def batch(first: int) -> list[Step]:
        count = min(SIDE_BY_SIDE, episodes - first)
        # Other simulators may hold what a fork cannot share, such as a GPU or a port.
        cores = min(threads, count) if threads > 1 and can_fork() and is_mujoco(task) else 1
        job = partial(_play_share, task, policy, derive_seed(seed, f"from {first}"), sampled, count)
        shares = in_processes([partial(job, range(core, count, cores)) for core in range(cores)])
        return [shares[episode % cores][episode // cores] for episode in range(count)]

    return (partial(batch, first) for first in range(0, episodes, SIDE_BY_SIDE))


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
        yield from (Played(**x) for x in memo(f"{seed}/{number}", partial(columns, batch)))
