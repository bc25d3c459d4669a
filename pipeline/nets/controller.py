"""A policy as it runs on the real system: readings in, a guarded command out."""

from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.names import column_names
from .actor import Actor, BoundedActor
from .guard import LARGEST, Guard, Limits, finite_or
from .policy import CategoricalPolicy

_HANDOVER_DECAY = 0.8  # The share of the gap to another controller's command that a step leaves.
_SAME_COMMAND = 0.01  # of the bounds' range, since a command may be read back rounded


def limits_of(actor: Actor) -> Limits:
    """Return the guard's fitted limits, or else derive some from the policy's bounds and ranges."""
    config = actor.config
    if "guard" in config:
        return Limits.model_validate(config["guard"])
    if isinstance(actor, BoundedActor):
        bounds = torch.stack([actor.action_low, actor.action_high]).cpu()
    else:
        nearest_zero = torch.tensor(actor.choices).abs().argmin()
        bounds = torch.eye(len(actor.choices))[nearest_zero].expand(2, -1)
    ranges = torch.tensor(config.get("training_range", []), dtype=torch.float64)
    return Limits.without_logs(
        bounds, actor.centring.centred(ranges).float() if len(ranges) else None
    )


class Controller(nn.Module):
    """Runs an actor behind its guard, and hands over smoothly from another controller.

    Its state is zeros at an episode's start, and `layout` gives the parts' names and widths.
    A policy that was not learned from logs has no facts to bridge a fault with. It gives the safe
    action at once, and its state is only that of its GRU, if it has one.
    """

    def __init__(self, actor: Actor, limits: Limits | None = None):
        super().__init__()
        self.actor, self.window, self.centring = actor, actor.window, actor.centring
        self.guard, size = Guard(limits or limits_of(actor), self.window), self.window.action_size
        self.needs_past = bool(self.window.steps or actor.memory)  # even when no sensor is faulty
        self.watches = bool(actor.familiarity or self.window.steps or actor.max_moves is not None)
        self.layout = {"policy": actor.kept}
        if self.watches:
            self.layout = {
                "last command": size,
                "has last command": 1,
                "window": self.window.state_size,
                "policy": actor.kept,
                "own command": size,
                "handover offset": size,
                "guard": self.guard.memory,
            }
        self.memory = sum(self.layout.values())
        self._safe = torch.tensor(self.guard.limits.safe_action)
        self._low, self._high = torch.zeros(size), torch.ones(size)
        self._decay = torch.zeros(size)  # Nothing lies between two choices, or a switch's sides.
        if isinstance(actor, BoundedActor):
            self._low, self._high = actor.action_low, actor.action_high
            self._decay += _HANDOVER_DECAY
            self._decay[[x.column for x in self.window.switches]] = 0

    def relative(self, observations: Tensor) -> Tensor:
        """Subtract the origin from true values, so that float32 holds them without loss."""
        if any(origin := self.centring.origin):
            observations = observations.double() - torch.tensor(origin, dtype=torch.float64)
        return observations.float()

    def _in_units(self, readings: Tensor) -> Tensor:
        has_units = any(x != 1 for x in self.centring.unit)
        return readings / torch.tensor(self.centring.unit) if has_units else readings

    def _propose(self, states: Tensor, own: Tensor, sample: bool | None) -> tuple[Tensor, Tensor]:
        """Return the policy's command, one-hot if it is a choice, and the state that it keeps."""
        actor, sample = self.actor, self.actor.samples if sample is None else sample
        if isinstance(actor, CategoricalPolicy):
            features = actor.features(states, own)
            return self._one_hot(actor.command(features, sample)), features[:, : actor.kept]
        if sample:
            raise UnderstudyError("only a policy with discrete actions can sample them")
        wanted, own = actor.propose(states, own)
        return finite_or(wanted, self._safe), own

    def _one_hot(self, choices: Tensor) -> Tensor:
        return (choices.float()[:, None] == torch.tensor(self.actor.choices).float()).float()

    def _bounded(self, commands: Tensor) -> Tensor:
        return commands.maximum(self._low).minimum(self._high)

    def _as_given(self, commands: Tensor) -> Tensor:
        if not self.actor.choices:
            return commands
        return (commands * torch.tensor(self.actor.choices).float()).sum(1).long()

    def screened_step(
        self, readings: Tensor, own: Tensor | None = None, sample: bool | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Take a `step` without a past, as a policy does when `watches` is false."""
        checked = self.guard.screen(self._in_units(readings))
        own = readings[:, :0] if own is None else finite_or(own, 0.0)
        states = self.window.present(checked.readings)
        wanted, kept = self._propose(states, own, sample)
        commands = self._safe.where(checked.is_safe, self.window.limited(states, wanted))
        kept = own.where(checked.is_safe, kept) if self.actor.kept else own
        return self._as_given(self._bounded(commands)), kept, checked.status

    def step(
        self, readings: Tensor, state: Tensor, sample: bool | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Map (N, O) `relative` readings to commands, the next state and the guard's status."""
        if not self.watches:
            return self.screened_step(readings, state, sample)
        parts = finite_or(state, 0.0).split([x for x in self.layout.values() if x], 1)
        _, has_last, before, *own, given, offsets, memory = parts
        last = self._bounded(finite_or(state[:, : self.window.action_size], given))
        has_last = has_last > 0.5
        checked, states, next_memory = self.guard.watch(
            self._in_units(readings), before, last, has_last, memory
        )
        wanted, kept = self._propose(states, own[0] if own else readings, sample)

        # Whoever hands over writes the machine's real command into the state's first columns.
        gaps = ((last - given).abs() - _SAME_COMMAND * (self._high - self._low)).amax(1, True)
        is_overridden = has_last & ((gaps > 0) | (memory[:, :1] < 0.5))
        offsets = (last - wanted).where(is_overridden, offsets) * self._decay
        commands = self.window.limited(states, self._safe.where(checked.is_safe, wanted + offsets))
        if (most := self.actor.max_moves) is not None:
            commands = commands.maximum(last - most).minimum(last + most).where(has_last, commands)
        commands = self._bounded(self._safe.where(checked.is_safe & ~has_last, commands))
        offsets = (commands - wanted).where(checked.is_safe, offsets)
        # Left to decay, they would become subnormal numbers, which many processors are slow with.
        offsets = torch.where(offsets.abs() > (self._high - self._low) / LARGEST, offsets, 0.0)

        own = [x.where(checked.is_safe | is_overridden, kept) for x in own]
        one = next_memory[:, :1].clamp(max=1.0)
        state = torch.cat([commands, one, states, *own, commands, offsets, next_memory], 1)
        return self._as_given(commands), state, checked.status

    def with_last_action(self, actions: Tensor, state: Tensor) -> Tensor:
        """Put the (N, A) commands or (N,) choices that the system really got into the state."""
        if not self.watches:
            return state
        actions = self._one_hot(actions) if self.actor.choices else actions
        rest = state[:, self.window.action_size + 1 :]
        return torch.cat([actions, torch.ones_like(state[:, :1]), rest], 1)

    def forward(
        self, observations: Tensor, state: Tensor | None = None, sample: bool | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return commands and the next state, given true values with any leading dimensions."""
        shape, rows = observations.shape[:-1], observations.reshape(-1, observations.shape[-1])
        size = len(rows), self.memory
        state = torch.zeros(size) if state is None else state.reshape(size)
        commands, state, _ = self.step(self.relative(rows), state, sample)
        return commands.reshape(shape + commands.shape[1:]), state.reshape(*shape, self.memory)

    def familiarity(self, readings: Tensor) -> Tensor:
        """Rate how near `relative` readings are to the training data, from 1 down to 0."""
        if self.actor.familiarity is None:
            raise UnderstudyError(
                "this policy does not know its training data, so it has no familiarity. "
                "Policies that MILO, SEABO, MOPO or OPRL train have one"
            )
        values: Tensor = self.actor.familiarity(self.window.present(self._in_units(readings)))
        return values

    def description(self) -> dict[str, list[Any]]:
        """Describe the columns as far as they are known: names, bounds and range in the data."""
        actor, config, window = self.actor, self.actor.config, self.window
        widths = {
            "observation": window.observation_size,
            "action": 1 if actor.choices else window.action_size,
        }
        found: dict[str, list[Any]] = {
            f"{kind}_names": column_names(config.get(f"{kind}_parts", {}), width, kind)
            for kind, width in widths.items()
        }
        if isinstance(actor, BoundedActor):
            found["action_bounds"] = [actor.action_low.tolist(), actor.action_high.tolist()]
        found |= {"choices": actor.choices, "training_range": config.get("training_range", [])}
        found["observation_origin"] = list(self.centring.origin or [0.0] * widths["observation"])
        found["safe_action"] = self._as_given(self._safe[None]).flatten().tolist()
        return {key: x for key, x in found.items() if x}
