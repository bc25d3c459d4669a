"""A rollout as an on-policy update reads it."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from ..core.types import Batch
from ..nets.actor import Actor


@dataclass(frozen=True)
class Samples(Batch):
    """N single steps; or for a recurrent policy S sequences of L, which minibatches keep whole."""

    inputs: Tensor  # standardised observations
    next_inputs: Tensor
    actions: Tensor  # as drawn, in the policy's units
    log_likelihoods: Tensor  # of those, before the update
    advantages: Tensor
    returns: Tensor
    states: Tensor  # the GRU's before each step; no columns without one
    starts: Tensor  # an episode's first step

    def as_steps(self) -> Self:
        """Flatten (T, B) samples into single steps."""
        return self.map(lambda x: x.flatten(0, 1))

    def as_sequences(self, length: int) -> Self:
        """Cut (T, B) samples into sequences of `length`, which must divide T."""
        return self.map(lambda x: x.unflatten(0, (-1, length)).transpose(1, 2).flatten(0, 1))

    @property
    def length(self) -> int:
        return self.starts[0].numel()

    def features(self, policy: Actor) -> Tensor:
        """A GRU is run again from each sequence's first state, so gradients go back in time."""
        if policy.memory:
            return policy.trunk.unroll(self.inputs, self.states[:, 0], self.starts)
        features: Tensor = policy.trunk(self.inputs)
        return features
