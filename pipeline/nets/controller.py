"""A policy as it runs on the real system: an observation in, a command out."""

import torch
from torch import Tensor, nn

from ..core.errors import UnderstudyError
from .actor import Actor, BoundedActor


class Controller(nn.Module):
    """Its state is zeros at an episode's start. After that it is a GRU's state; or, for a policy
    with a window, the last action, a 1, and the window of the step before.
    """

    def __init__(self, actor: Actor):
        super().__init__()
        self.actor, self.window = actor, actor.window
        sizes = self.window.action_size + 1 + self.window.state_size
        self.memory = sizes if self.window.steps else actor.memory

    def forward(self, observations: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Greedy commands, and the next state."""
        actor, window = self.actor, self.window
        if not window.steps:
            features = actor.features(window.first(observations), state)
            return self._bounded(actor.command(features)), features
        states = window.first(observations)
        if state is not None:
            last, has_begun, before = state.split([window.action_size, 1, window.state_size], -1)
            states = torch.where(has_begun > 0, window.after(before, last, observations), states)
        commands = self._bounded(window.limited(states, actor.command(actor.features(states))))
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
            return self._state(actions, self.window.first(observations, actions))
        return self._state(actions, state[..., -self.window.state_size :])

    def familiarity(self, observations: Tensor) -> Tensor:
        if self.actor.familiarity is None:
            raise UnderstudyError(
                "this policy does not know its training data, so it has no familiarity. "
                "Policies that MILO, SEABO or MOPO train have one"
            )
        values: Tensor = self.actor.familiarity(self.window.present(observations))
        return values
