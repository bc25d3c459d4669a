"""What every target knows of a policy: its columns, one step of it, and what to tell its user."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ..core.names import split_unit
from ..core.trail import Trail
from ..core.verdict import Verdict
from ..nets.actor import Actor
from ..nets.controller import Controller
from ..nets.guard import BRIDGED_STEPS, LARGEST
from .graph import traced
from .program import Program, lowered
from .text import identifiers


class Column(NamedTuple):
    name: str  # It is the name in the user's data, with its unit.
    field: str  # Generated code calls the column so.
    origin: float = 0.0  # A graph takes the true value less this.


def columns(names: list[str], origins: list[float] | None = None) -> list[Column]:
    fields = identifiers([split_unit(x)[0] for x in names])
    return list(map(Column, names, fields, origins or [0.0] * len(names)))


class _Step(torch.nn.Module):
    """It is a step with the handover inside, so that no target has to know the state's layout."""

    def __init__(self, controller: Controller, sample: bool):
        super().__init__()
        self.controller, self._sample = controller, sample

    def forward(
        self,
        observations: Tensor,
        state: Tensor | None = None,
        manual: Tensor | None = None,
        applied: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        controller, state = self.controller, observations[:, :0] if state is None else state
        if manual is not None and applied is not None:
            applied = applied[:, 0] if controller.actor.choices else applied
            state = controller.with_last_action(applied, state).where(manual > 0.5, state)
        commands, state, status = controller.step(observations, state, self._sample)
        return commands.float(), status, *[state][: controller.memory]


@dataclass(frozen=True)
class Description:
    actor: Actor
    verdict: Verdict | None = None
    trail: Trail | None = None
    sample: bool | None = None  # Without it, the policy acts as it was delivered.

    @cached_property
    def controller(self) -> Controller:
        return Controller(copy.deepcopy(self.actor).cpu().requires_grad_(False))

    @property
    def samples(self) -> bool:
        return self.actor.samples if self.sample is None else self.sample

    @property
    def period(self) -> float | None:
        return self.actor.config.get("period")

    @cached_property
    def observations(self) -> list[Column]:
        facts = self.controller.description()
        return columns(facts["observation_names"], facts["observation_origin"])

    @cached_property
    def actions(self) -> list[Column]:
        return columns(self.controller.description()["action_names"])

    @cached_property
    def program(self) -> Program:
        """Lower one step, from `observations` to `actions` and `status`.

        Most policies also take `state`, `manual` and `applied`, and give `next_state`.
        """
        controller = self.controller
        inputs, outputs = {"observations": len(self.observations)}, ["actions", "status"]
        if controller.memory:
            inputs["state"] = controller.memory
            outputs.append("next_state")
        if controller.watches:
            inputs |= {"manual": 1, "applied": len(self.actions)}
        return lowered(traced(_Step(controller, self.samples), inputs, outputs))

    @property
    def unwatched(self) -> list[str]:
        """List the columns that may jump and stand still, as set-points do."""
        jumps = self.controller.guard.limits.jump or [LARGEST] * len(self.observations)
        return [
            x.name for x, jump in zip(self.observations, jumps, strict=True) if jump > LARGEST / 2
        ]

    def guard_notes(self) -> list[str]:
        controller = self.controller
        limits, values = controller.guard.limits, controller.description()["safe_action"]
        safe = ", ".join(f"{x.name} = {v:g}" for x, v in zip(self.actions, values, strict=True))
        if not controller.watches:
            return [f"While a reading is not finite, the command is the safe action: {safe}."]
        notes = [
            f"A faulty reading is bridged for {BRIDGED_STEPS} steps. If the fault lasts, the "
            f"command is the safe action (system.safe_action): {safe}. Check that this is safe."
        ]
        given = [self.observations[x].name for x in controller.window.inputs]
        if names := [x for x in self.unwatched if x not in given]:
            which = " or ".join(names) if limits.jump else "a reading"
            notes.append(f"The guard cannot tell whether {which} jumps, sticks or drifts.")
        return notes

    def notes(self) -> list[str]:
        """Return the sentences for the head of a generated file."""
        verdict = self.verdict
        notes = [
            self.trail and f"{self.trail}.",
            verdict and " ".join([f"Verdict: {verdict.level}.", *verdict.reasons, *verdict.advice]),
            self.period and f"Run one step every {self.period:g} s.",
        ]
        return [*(x for x in notes if isinstance(x, str)), *self.guard_notes()]
