"""B-Pref's scripted labellers (Lee et al., 2021). Only this reads the true reward."""

from typing import ClassVar

import torch
from torch import Tensor

from ..core.preferences import LABELS, Queries
from ..core.state import Stateful
from ..core.tape import Tape
from ..core.types import Step
from ..maths.kernels import quantile
from .config import ScriptedConfig

# This quantile marks a poor segment. The minimum is so rare that no pair would come near it.
_POOR_SHARE = 0.1


class ScriptedLabeller(Stateful):
    """It remembers `kept_steps` of each environment. The last `recent_steps` set its standards."""

    state_fields: ClassVar[tuple[str, ...]] = ("_tape", "_generator")

    def __init__(
        self, config: ScriptedConfig, kept_steps: int, recent_steps: int, generator: torch.Generator
    ):
        self._config, self._tape, self._generator = config, Tape(kept_steps), generator
        self._recent_steps = recent_steps

    def watch(self, step: Step) -> None:
        self._tape.append(rewards=step.rewards)

    def _floor_and_margin(self, length: int) -> tuple[float, float]:
        """Return a poor segment's return, and how far above that recent ones are.

        The published floor is always 0, with which negative returns turn off skips and ties.
        """
        rewards = self._tape.read("rewards", self._tape.times).double()
        stretches = rewards.unfold(0, min(length, len(rewards)), 1).sum(-1).flatten()
        floor = min(0.0, quantile(stretches, _POOR_SHARE))
        return floor, max(0.0, length * float(rewards[-self._recent_steps :].mean()) - floor)

    def label(self, queries: Queries) -> Tensor:
        config, present = self._config, queries.present
        rewards = self._tape.read("rewards", queries.times, queries.envs[..., None]).double()
        ages = present.sum(-1, keepdim=True) - present.cumsum(-1)
        returns = (rewards * present).sum(-1)
        lead = (rewards * present * config.memory**ages).sum(-1).diff()[:, 0]
        pick, slip = torch.rand(2, len(queries), generator=self._generator)
        labels = (lead.sign().float() + 1) / 2
        if config.rationality is not None:
            labels = (pick < (config.rationality * lead).sigmoid()).float()
        labels = torch.where(slip < config.mistakes, 1 - labels, labels)
        floor, margin = self._floor_and_margin(present.shape[-1])
        labels[returns.diff()[:, 0].abs() < config.equal * margin] = LABELS["equal"]
        if bar := config.skip * margin:
            labels[returns.amax(-1) - floor <= bar] = LABELS["skip"]
        return labels


class LoggedRewardLabeller(ScriptedLabeller):
    """It answers about `LoggedSegments`, from the reward of each row of the logs."""

    state_fields = ("_generator",)

    def __init__(self, config: ScriptedConfig, rewards: Tensor, generator: torch.Generator):
        super().__init__(config, len(rewards), len(rewards), generator)
        self._tape = Tape.of(rewards=rewards)
