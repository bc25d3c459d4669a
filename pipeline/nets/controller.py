"""A policy as it runs on the real system: an observation in, a command out."""

from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from ..core.names import column_names
from .actor import Actor, BoundedActor
from .policy import CategoricalPolicy


class Controller(nn.Module):
    """Its state is zeros at an episode's start. After that it is a GRU's state; or, for a policy
    with a window, the last action, a 1, and the window of the step before.
    """

    def __init__(self, actor: Actor):
        super().__init__()
        self.actor, self.window, self.centring = actor, actor.window, actor.centring
        sizes = self.window.action_size + 1 + self.window.state_size
        self.memory = sizes if self.window.steps else actor.memory

    def _command(self, features: Tensor, sample: bool | None) -> Tensor:
        if not (self.actor.samples if sample is None else sample):
            return self.actor.command(features)
        if not isinstance(self.actor, CategoricalPolicy):
            raise UnderstudyError("only a policy with discrete actions can sample them")
        return self.actor.command(features, sample=True)

    def forward(
        self, observations: Tensor, state: Tensor | None = None, sample: bool | None = None
    ) -> tuple[Tensor, Tensor]:
        """Commands, and the next state. Without `sample`, it acts as the policy was delivered."""
        actor, window, observations = self.actor, self.window, self.centring.centred(observations)
        if not window.steps:
            features = actor.features(window.first(observations), state)
            return self._bounded(self._command(features, sample)), features
        states = window.first(observations)
        if state is not None:
            last, has_begun, before = state.split([window.action_size, 1, window.state_size], -1)
            states = torch.where(has_begun > 0, window.after(before, last, observations), states)
        commands = self._command(actor.features(states), sample)
        commands = self._bounded(window.limited(states, commands))
        actions = commands
        if actor.choices:
            actions = (commands.unsqueeze(-1) == torch.tensor(actor.choices)).float()
        return commands, self._state(actions, states)

    def _state(self, actions: Tensor, states: Tensor) -> Tensor:
        return torch.cat([actions, torch.ones_like(actions[..., :1]), states], -1)

    def _bounded(self, commands: Tensor) -> Tensor:
        if not isinstance(self.actor, BoundedActor):
            return commands
        return commands.maximum(self.actor.action_low).minimum(self.actor.action_high)

    def with_last_action(
        self, actions: Tensor, observations: Tensor, state: Tensor | None
    ) -> Tensor:
        """The state, if the system was given these actions and not the policy's."""
        if state is None:
            return self._state(
                actions, self.window.first(self.centring.centred(observations), actions)
            )
        return self._state(actions, state[..., -self.window.state_size :])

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
