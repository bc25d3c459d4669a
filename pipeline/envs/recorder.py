"""A simulator as an online learner meets it: on its device, and with its episodes kept."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.state import Stateful
from ..core.types import Experience, Metrics, Step
from .simulator import Simulator

# A tensor of a few numbers takes far more memory than they do, so steps are joined this often.
_LOOSE_STEPS = 512


class Recorder(Stateful):
    state_fields = ("simulator", "_totals", "_finished", "_blocks")

    def __init__(
        self, simulator: Simulator, device: torch.device | str = "cpu", keeps_steps: bool = False
    ):
        self.simulator, self.task = simulator, simulator.task
        self._device, self._keeps_steps = device, keeps_steps
        self._totals = torch.zeros(len(simulator.observations), dtype=torch.float64)
        self._finished: list[tuple[float, int]] = []
        self._loose: list[Step] = []
        # Their rows are in order of time, and each names its environment.
        self._blocks: list[dict[str, Tensor]] = []
        self.observations = simulator.observations.to(device)
        self.step_observers: list[Callable[[Step], None]] = []  # They get the steps on the CPU.

    def step(self, actions: Tensor) -> Step:
        step = self.simulator.step(actions.cpu())
        self._totals += step.rewards
        if not math.isfinite(step.next_observations.sum() + step.rewards.sum()):
            raise UnderstudyError(
                "the simulator gave an observation or a reward that is not finite"
                if actions.isfinite().all()
                else "the policy's actions are not finite: lower its learning rate"
            )
        if (ended := step.ended).any():
            outcomes = self._totals[ended].tolist(), step.episode_steps[ended].tolist()
            self._finished += zip(*outcomes, strict=True)
            self._totals[ended] = 0
        for observer in self.step_observers:
            observer(step)
        if self._keeps_steps:
            self._loose.append(step)
            if len(self._loose) == _LOOSE_STEPS:
                self._join()
        self.observations = self.simulator.observations.to(self._device)
        return step if self.observations.is_cpu else step.map(lambda x: x.to(self._device))

    def _join(self) -> None:
        if self._loose:
            owners = torch.arange(len(self._totals)).repeat(len(self._loose))
            self._blocks.append(Experience.concatenate(self._loose).columns() | {"owners": owners})
            self._loose = []

    def take_outcomes(self) -> Metrics:
        """Return the mean return and length of the episodes that ended since the last call."""
        finished, self._finished = self._finished, []
        if not finished:
            return {}
        mean_return, length = torch.tensor(finished, dtype=torch.float64).mean(0).tolist()
        return {"return": mean_return, "length": length}

    def take_episodes(self) -> Experience | None:
        """Return the episodes that ended since the last call, whole and one after the other."""
        self._join()
        if not self._blocks:
            return None
        columns = {name: torch.cat([x[name] for x in self._blocks]) for name in self._blocks[0]}
        owners = columns.pop("owners")
        steps, rows = Experience(**columns), torch.arange(len(owners))
        last_ends = torch.full((len(self._totals),), -1).scatter_reduce(
            0, owners[steps.ended], rows[steps.ended], "amax"
        )
        is_whole = rows <= last_ends[owners]
        self._blocks = [steps[~is_whole].columns() | {"owners": owners[~is_whole]}]
        whole = rows[is_whole][owners[is_whole].argsort(stable=True)]
        return steps[whole] if len(whole) else None

    def capture(self) -> dict[str, Any]:
        self._join()
        return super().capture()

    def restore(self, state: dict[str, Any], device: torch.device | str = "cpu") -> None:
        super().restore(state)
        self.observations = self.simulator.observations.to(self._device)


class RewardFree(Stateful):
    """Pass on a simulator's steps without their rewards, so that imitation cannot read them."""

    state_fields = ("_env",)

    def __init__(self, env: Recorder):
        self._env = env

    @property
    def observations(self) -> Tensor:
        return self._env.observations

    def step(self, actions: Tensor) -> Step:
        step = self._env.step(actions)
        return replace(step, rewards=torch.zeros_like(step.rewards))
