"""A policy as it runs on the real system: an observation in, a command out."""

from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.names import column_names
from .actor import Actor, BoundedActor
from .policy import CategoricalPolicy


class Controller(nn.Module):
    """Its state is zeros at an episode's start. After that it holds, for a policy with a history,
    the last action, a 1 and the window of the step before; and then the policy's own state.
    """

    def __init__(self, actor: Actor):
        super().__init__()
        self.actor, self.window, self.centring = actor, actor.window, actor.centring
        window = self.window
        self._sizes = [window.action_size, 1, window.state_size] if window.steps else []
        self.memory = sum(self._sizes) + actor.memory

    def _respond(
        self, states: Tensor, own: Tensor | None, sample: bool | None
    ) -> tuple[Tensor, Tensor]:
        actor = self.actor
        if not (actor.samples if sample is None else sample):
            return actor.respond(states, own)
        if not isinstance(actor, CategoricalPolicy):
            raise UnderstudyError("only a policy with discrete actions can sample them")
        features = actor.features(states, own)
        return actor.command(features, sample=True), features[..., : actor.memory]

    def forward(
        self, observations: Tensor, state: Tensor | None = None, sample: bool | None = None
    ) -> tuple[Tensor, Tensor]:
        """Commands, and the next state. Without `sample`, it acts as the policy was delivered."""
        actor, window, observations = self.actor, self.window, self.centring.centred(observations)
        states, own = window.first(observations), state
        if not window.steps:
            commands, own = self._respond(states, own, sample)
            return self._bounded(window.limited(states, commands)), own
        if state is not None:
            last, has_begun, before = state[..., : sum(self._sizes)].split(self._sizes, -1)
            states = torch.where(has_begun > 0, window.after(before, last, observations), states)
            # A user who hands over writes the real last command into the first columns only.
            own = actor.with_last_action(last, has_begun, state[..., sum(self._sizes) :])
            own = own if actor.memory else None
        commands, own = self._respond(states, own, sample)
        actions = commands = self._bounded(window.limited(states, commands))
        if actor.choices:
            actions = (commands.unsqueeze(-1) == torch.tensor(actor.choices)).float()
        return commands, self._state(actions, states, own)

    def _state(self, actions: Tensor, states: Tensor, own: Tensor) -> Tensor:
        parts = [actions, torch.ones_like(actions[..., :1]), states] if self._sizes else []
        return torch.cat([*parts, own] if self.actor.memory else parts, -1)

    def _bounded(self, commands: Tensor) -> Tensor:
        if not isinstance(self.actor, BoundedActor):
            return commands
        return commands.maximum(self.actor.action_low).minimum(self.actor.action_high)

    def with_last_action(
        self, actions: Tensor, observations: Tensor, state: Tensor | None
    ) -> Tensor:
        """The state, if the system was given these actions and not the policy's."""
        end = sum(self._sizes)
        if state is None:
            states = self.window.first(self.centring.centred(observations), actions)
            own = actions.new_zeros(*actions.shape[:-1], self.actor.memory)
        else:
            states, own = state[..., :end][..., -self.window.state_size :], state[..., end:]
        own = self.actor.with_last_action(actions, torch.ones_like(actions[..., :1]), own)
        return self._state(actions, states, own)

    def familiarity(self, observations: Tensor) -> Tensor:
        if self.actor.familiarity is None:
            raise UnderstudyError(
                "this policy does not know its training data, so it has no familiarity. "
                "Policies that MILO, SEABO, MOPO or OPRL train have one"
            )
        present = self.window.present(self.centring.centred(observations))
        values: Tensor = self.actor.familiarity(present)
        return values

    def description(self) -> dict[str, list[Any]]:
        """Of its columns, as far as it is known: their names, bounds and range in the data."""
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
        return {key: x for key, x in found.items() if x}
