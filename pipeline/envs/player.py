"""Whole episodes for a learner that may not see rewards."""

from statistics import fmean

import torch

from ..core.protocols import Policy
from ..core.seeds import derive_seed
from ..core.state import Stateful
from ..core.task import Task
from ..core.types import Transitions
from .play import play


class RewardFreePlayer(Stateful):
    state_fields = ("steps",)

    def __init__(self, task: Task, seed: int, device: torch.device, threads: int = 1):
        self._task, self._seed, self._device, self._threads = task, seed, device, threads
        self.steps = 0  # It counts the simulator's steps over all calls.
        self.logged_return = 0.0  # The last call's mean return serves only for the curve.

    def play(self, policy: Policy, count: int, name: str, sampled: bool) -> list[Transitions]:
        """The same name gives the same start states."""
        seed, episodes, returns = derive_seed(self._seed, name), [], []
        for steps in play(self._task, policy, count, seed, sampled, self._threads):
            episodes.append(Transitions.concatenate([steps]).map(lambda x: x.to(self._device)))
            returns.append(float(steps.rewards.double().sum()))
        self.steps += sum(map(len, episodes))
        self.logged_return = fmean(returns)
        return episodes
