"""The tensors that the parts exchange. N rows, T steps, B environments, O and A widths."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self, TypeVar

import torch
from torch import Tensor

Metrics = dict[str, float]


@dataclass(frozen=True)
class Batch:
    """Tensors that share their leading dimensions."""

    def columns(self) -> dict[str, Tensor]:
        return dict(vars(self))

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*map(function, vars(self).values()))

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return self.map(lambda column: column[rows])

    def split(self, size: int) -> list[Self]:
        pieces = (column.split(size) for column in self.columns().values())
        return [type(self)(*columns) for columns in zip(*pieces, strict=True)]

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        return cls._join(batches, torch.cat)

    @classmethod
    def stack(cls, batches: Sequence[Self]) -> Self:
        return cls._join(batches, torch.stack)

    @classmethod
    def _join(cls, batches: Sequence[Self], join: Callable[[list[Tensor]], Tensor]) -> Self:
        names = (field.name for field in fields(cls))
        return cls(**{name: join([getattr(b, name) for b in batches]) for name in names})


B = TypeVar("B", bound=Batch)


def thinned(steps: B, at_most: int) -> B:
    return steps[:: math.ceil(len(steps) / at_most)]


@dataclass(frozen=True)
class Transitions(Batch):
    """Steps without their rewards, so that imitation cannot read them."""

    observations: Tensor  # (..., O)
    actions: Tensor  # (..., A), within the task's bounds
    next_observations: Tensor  # (..., O), the true successor, never a reset state
    terminated: Tensor  # the task ended the episode: nothing follows
    truncated: Tensor  # the episode was cut short: its value goes on

    @property
    def ended(self) -> Tensor:
        return self.terminated | self.truncated

    def steps_into_episode(self) -> Tensor:
        """Return each row's position in its episode, counted from 0."""
        rows = torch.arange(len(self), device=self.actions.device)
        return rows - (rows * self.ended.roll(1)).cummax(0).values

    def early_rows(self, steps: int) -> Tensor:
        """Return the indices of the rows that are among the first `steps` of their episode."""
        return (self.steps_into_episode() < steps).nonzero()[:, 0]

    def episodes(self) -> list[Self]:
        return [self[a:b] for a, b in pairwise([*self.early_rows(1).tolist(), len(self)])]


@dataclass(frozen=True)
class Demonstrations(Batch):
    """Expert pairs, which need not be consecutive."""

    observations: Tensor
    actions: Tensor
    next_observations: Tensor  # meaningful only where `has_successor`
    has_successor: Tensor

    @property
    def has_actions(self) -> bool:
        """Whether the expert's actions are known. If they are not, `actions` has no columns."""
        return self.actions.shape[-1] > 0

    def as_transitions(self) -> Transitions:
        """Join pairs into runs where they follow on. A state with no successor is its own."""
        later = self.next_observations.where(self.has_successor[:, None], self.observations)
        goes_on = torch.isclose(later, self.observations.roll(-1, 0), 1e-4, 1e-5).all(-1)
        goes_on &= self.has_successor
        goes_on[-1] = False
        return Transitions(self.observations, self.actions, later, goes_on & False, ~goes_on)

    def whole_steps(self) -> Self:
        """Keep the pairs that have an action and a successor, as a dynamics model needs."""
        return self[self.has_successor & self.has_actions]


@dataclass(frozen=True)
class Rewards(Batch):
    """The rewards of some `Transitions`, stored apart so that imitation cannot read them."""

    rewards: Tensor  # (N, 1), or no columns if the data has none


@dataclass(frozen=True)
class Experience(Transitions):
    """What an off-policy learner learns from."""

    rewards: Tensor

    @staticmethod
    def of(steps: "Experience") -> "Experience":
        """Drop the columns that a subclass adds."""
        return Experience(*(getattr(steps, field.name) for field in fields(Experience)))


@dataclass(frozen=True)
class Step(Experience):
    """What a `BatchEnv` reports. MILO's model pays no reward; the simulator is never unsure."""

    uncertainty: Tensor  # the ensemble's disagreement over its threshold, capped at 1 or more
    diverged: Tensor  # the model left the plausible range, which ends the episode
    episode_steps: Tensor  # length of the episode so far, this step included


@dataclass(frozen=True)
class Rollout(Step):
    """(T, B) consecutive steps, with the actions as the policy drew them."""

    unclipped_actions: Tensor


@dataclass(frozen=True)
class RecurrentRollout(Rollout):
    states: Tensor  # (T, B, memory): the policy's before each step


@dataclass(frozen=True)
class Played(Step):
    """A step of a whole episode that was played to be measured or kept."""

    verdicts: Tensor  # the simulator's own word on success: 1, 0, or -1 if it has none
