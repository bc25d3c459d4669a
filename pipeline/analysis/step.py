"""The learned model as one step that keeps its own past, as it is simulated and exported."""

import torch
from torch import Tensor, nn

from ..dynamics.ensemble import Ensemble
from ..offline.simulator import LARGEST_OUTPUT


class ModelStep(nn.Module):
    """It maps centred observations, commands and its state to the next observations and state.

    Input columns are left as they are. The state is zeros at an episode's start. After that it
    holds a 1, the last command, the last `Window` state, and the ensemble's own history if any.
    """

    def __init__(self, model: Ensemble, limits: Tensor):
        """`limits` has the lowest and the highest observation that a free run may reach."""
        super().__init__()
        self.model, self.window = model.reunited().requires_grad_(False), model.window
        self.model.net.mixed_precision = False  # Its rounding would swamp a derivative.
        window = self.window
        self._sizes = [1, window.action_size, window.state_size, model.history.width]
        self.memory = sum(self._sizes)
        is_predicted = torch.ones(window.observation_size)
        is_predicted[list(window.inputs)] = 0
        self.is_predicted, self.limits = nn.Buffer(is_predicted), nn.Buffer(limits)

    def recall(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Rebuild the window and the history. Before an episode, the plant is taken to rest."""
        window, history = self.window, self.model.history
        has_begun, last, before, past = state.split(self._sizes, -1)
        later = window.after(before, last, observations)
        states = torch.where(has_begun > 0, later, window.first(observations))
        if history.steps:
            past = history.after(past, states - before, last) * has_begun
        return states, past

    def remembered(self, states: Tensor, past: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([torch.ones_like(actions[..., :1]), actions, states, past], -1)

    def changes(self, states: Tensor, past: Tensor, actions: Tensor, apart: bool = False) -> Tensor:
        """Average the members' changes for (N, .) rows. If `apart`, each predicts its own rows."""
        model = self.model
        inputs = torch.cat([model.observations(states), model.actions(actions), past], -1)
        outputs = model.net(inputs if apart else torch.stack([inputs] * model.members))
        outputs = outputs[..., : len(self.is_predicted)].clamp(-LARGEST_OUTPUT, LARGEST_OUTPUT)
        changes = model.changes.invert(outputs if apart else outputs.mean(0))
        return (changes + model.linear_changes(inputs)) * self.is_predicted

    def successors(self, observations: Tensor, changes: Tensor) -> Tensor:
        later = self.window.wrapped(observations + changes)
        later = later.maximum(self.limits[0]).minimum(self.limits[1])
        return torch.where(self.is_predicted > 0, later, observations)

    def forward(
        self, observations: Tensor, actions: Tensor, state: Tensor, apart: bool = False
    ) -> tuple[Tensor, Tensor]:
        states, past = self.recall(observations, state)
        later = self.successors(observations, self.changes(states, past, actions, apart))
        return later, self.remembered(states, past, actions)
