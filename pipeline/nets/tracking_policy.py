"""A policy that sees its tracking errors and integrates them, as a PI controller does."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .actor import BoundedActor
from .mlp import MLP
from .normaliser import INPUT_LIMIT, Normaliser

INTEGRAL_RATE, INTEGRAL_LIMIT = 0.3, 2.0


class Errors(nn.Module):
    """(..., O) -> (..., K): each tracked column's distance from its target, in tolerances."""

    weights: Tensor
    offsets: Tensor
    turns: Tensor  # An angle's full turn, in tolerances. It is 0 for any other column.

    def __init__(self, size: int, count: int, wraps: bool):
        super().__init__()
        self.wraps = wraps
        self.register_buffer("weights", torch.zeros(size, count))
        self.register_buffer("offsets", torch.zeros(count))
        self.register_buffer("turns", torch.zeros(count))

    def forward(self, observations: Tensor) -> Tensor:
        errors = observations @ self.weights + self.offsets
        if not self.wraps:
            return errors
        return errors - self.turns * (errors.detach() / self.turns.clamp(min=1e-9)).round()


class TrackingPolicy(BoundedActor):
    """A linear law plus a smooth correction. It is deterministic, and gradients pass through it.

    Its own state is the last command, a 1 once an episode has begun, and the errors' integrals.
    """

    kind = "tracking_policy"
    activation = "silu"
    max_change: Tensor  # of each command in one step

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        hidden: Sequence[int],
        generator: torch.Generator,
        observation_parts: Mapping[str, int] | None = None,
        *,
        errors: int,
        wraps: bool,
        has_state: bool,
        **config: Any,
    ):
        config |= {"errors": errors, "wraps": wraps}
        shape = observation_size, action_size, hidden
        super().__init__(*shape, generator, observation_parts, has_state=has_state, **config)
        self._window = self.window
        self._sizes = [action_size, 1, errors]
        self.memory = sum(self._sizes) if has_state else 0
        self.errors = Errors(self._window.observation_size, errors, wraps)
        width = observation_size + 3 * errors
        self.normaliser, self.commands = Normaliser(width), Normaliser(action_size)
        self.net = MLP([width, *hidden, action_size], "silu", generator, output_gain=0.01)
        self.linear = nn.Parameter(torch.zeros(width, action_size))
        self.register_buffer("max_change", torch.zeros(action_size))

    def parts(self, state: Tensor) -> tuple[Tensor, ...]:
        return state.split_with_sizes(self._sizes, -1)

    def raw_features(self, states: Tensor, integrals: Tensor | None = None) -> Tensor:
        """Join states, errors and integrals. The errors' tanh gives precision near a target."""
        errors = self.errors(self._window.observations(states))
        integrals = torch.zeros_like(errors) if integrals is None else integrals
        return torch.cat([states, errors, errors.tanh(), integrals], -1)

    def features(self, observations: Tensor, state: Tensor | None = None) -> Tensor:
        integrals = self.parts(state)[2] if state is not None and self.memory else None
        features: Tensor = self.normaliser(self.raw_features(observations, integrals))
        return features.clamp(-INPUT_LIMIT, INPUT_LIMIT)

    def wanted(self, features: Tensor) -> Tensor:
        """Return the commands before any limit is applied."""
        return self.commands.invert(self.net(features) + features @ self.linear)

    def command(self, features: Tensor) -> Tensor:
        return self.wanted(features).clamp(self.action_low, self.action_high)

    def choose(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        return self.command(features)

    @property
    def kept(self) -> int:
        return self._sizes[2] if self.memory else 0

    @property
    def max_moves(self) -> Tensor | None:
        return self.max_change if self.memory else None

    def propose(self, states: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
        """Return the commands and the updated integrals of the errors."""
        errors = self.errors(self._window.observations(states))
        saturated, integrals = errors.tanh(), kept if self.kept else torch.zeros_like(errors)
        features = self.normaliser(torch.cat([states, errors, saturated, integrals], -1))
        commands = self.command(features.clamp(-INPUT_LIMIT, INPUT_LIMIT))
        integrals = integrals.add(saturated, alpha=INTEGRAL_RATE)
        return commands, integrals.clamp(-INTEGRAL_LIMIT, INTEGRAL_LIMIT)

    def respond(self, states: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        if not self.memory:
            return self.propose(states, states[..., :0])[0], states[..., :0]
        if state is None:
            state = states.new_zeros(*states.shape[:-1], self.memory)
        last, has_begun, integrals = self.parts(state)
        commands, integrals = self.propose(states, integrals)
        last, has_begun = last.detach(), has_begun.detach()
        slack = torch.where(has_begun > 0, self.max_change, torch.inf)
        commands = commands.clamp(last - slack, last + slack)
        return commands, torch.cat([commands, torch.ones_like(has_begun), integrals], -1)

    def with_last_action(self, actions: Tensor, has_begun: Tensor, state: Tensor) -> Tensor:
        if not self.memory:
            return state
        return torch.cat([actions, has_begun, self.parts(state)[2]], -1)

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        return self.respond(observations, state)

    def cloning_loss(self, features: Tensor, actions: Tensor) -> Tensor:
        """A command at its bound only says "at least this far", so going beyond is no error."""
        misses = self.wanted(features) - actions
        is_beyond = torch.where(misses > 0, actions >= self.action_high, actions <= self.action_low)
        misses = self.commands.rescale(misses.masked_fill(is_beyond, 0))
        return functional.smooth_l1_loss(misses, torch.zeros_like(misses), beta=0.2)
