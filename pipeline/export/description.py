"""What every target knows of a policy: its columns, one step of it, and what to tell its user."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import onnx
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
    name: str  # The user's data calls the column so, with its unit.
    field: str  # Generated code calls it so.
    origin: float = 0.0  # A graph takes the true value less this.


def columns(names: list[str], origins: list[float] | None = None) -> list[Column]:
    fields = identifiers([split_unit(x)[0] for x in names])
    return list(map(Column, names, fields, origins or [0.0] * len(names)))


class _Step(torch.nn.Module):
    """Takes one step, and gives the outputs that are asked for by name."""

    def __init__(self, controller: Controller, sample: bool, outputs: list[str]):
        super().__init__()
        self.controller, self._sample, self._outputs = controller, sample, outputs

    def forward(
        self,
        observations: Tensor,
        state: Tensor | None = None,
        manual: Tensor | None = None,
        applied: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        controller = self.controller
        if state is None:
            actions, state, status = controller.screened_step(observations, None, self._sample)
        else:
            if manual is not None and applied is not None:
                applied = applied[:, 0] if controller.actor.choices else applied
                state = controller.with_last_action(applied, state).where(manual > 0.5, state)
            actions, state, status = controller.step(observations, state, self._sample)
        found = {"actions": actions, "next_state": state, "status": status, "mode": status[:, 0]}
        if "familiarity" in self._outputs:
            found["familiarity"] = controller.familiarity(observations)
        return tuple(found[name] for name in self._outputs)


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
    def facts(self) -> dict[str, list[Any]]:
        return self.controller.description()

    @cached_property
    def observations(self) -> list[Column]:
        return columns(self.facts["observation_names"], self.facts["observation_origin"])

    @cached_property
    def actions(self) -> list[Column]:
        return columns(self.facts["action_names"])

    @property
    def outputs(self) -> list[str]:
        """Name what one step gives in C, Structured Text, an FMU or a ROS 2 node."""
        return ["actions", "status", *(["next_state"] if self.controller.memory else [])]

    def graph(self, outputs: list[str], hands_over: bool = False) -> onnx.ModelProto:
        """Trace one step. It takes `state` if it gives `next_state`, and is otherwise a first step.

        With `hands_over`, it also takes `manual` and `applied`, and writes them into the state.
        """
        inputs = {"observations": len(self.observations)}
        if "next_state" in outputs:
            inputs["state"] = self.controller.memory
        if hands_over:
            inputs |= {"manual": 1, "applied": len(self.actions)}
        return traced(_Step(self.controller, self.samples, outputs), inputs, outputs)

    @cached_property
    def program(self) -> Program:
        return lowered(self.graph(self.outputs, hands_over=self.controller.watches))

    @property
    def unwatched(self) -> list[str]:
        """List the columns that may jump and stand still, as set-points do."""
        jumps = self.controller.guard.limits.jump or [LARGEST] * len(self.observations)
        return [
            x.name for x, jump in zip(self.observations, jumps, strict=True) if jump > LARGEST / 2
        ]

    def guard_notes(self) -> list[str]:
        controller = self.controller
        limits, values = controller.guard.limits, self.facts["safe_action"]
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
        notes = [f"{self.trail}."] if self.trail else []
        if verdict := self.verdict:
            notes.append(
                " ".join([f"Verdict: {verdict.level}.", *verdict.reasons, *verdict.advice])
            )
        if self.period:
            notes.append(f"Run one step every {self.period:g} s.")
        return notes + self.guard_notes()
