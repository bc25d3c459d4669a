"""POLO's value ensemble (Lowrey et al., 2019), with frozen random priors (Osband et al., 2018)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..core.seeds import random_rows, weights_generator
from ..core.state import Stateful
from ..core.tape import Tape
from ..core.types import Metrics
from ..nets.descent import Descent
from ..nets.mlp import MLP
from .config import ValueConfig


def soft_maximum(values: Tensor, kappa: float) -> Tensor:
    """Reduce the first dimension to between its mean, for a small kappa, and its maximum."""
    return ((kappa * values.double()).logsumexp(0) - math.log(len(values))).div(kappa).float()


def many_step_targets(rewards: Tensor, next_values: Tensor, steps: int, discount: float) -> Tensor:
    """Return the n-step targets of one unbroken run. The latest ones sum fewer rewards."""
    weights, times = discount ** torch.arange(steps), torch.arange(len(rewards))
    sums = torch.nn.functional.pad(rewards, (0, steps - 1)).unfold(0, steps, 1) @ weights
    last = (times + steps).clamp(max=len(rewards)) - 1
    targets: Tensor = sums + discount ** (last - times + 1) * next_values[last]
    return targets


class ValueEnsemble(Stateful):
    state_fields = ("_net", "_descent", "_tape", "_generator")

    def __init__(
        self,
        observe: Callable[[Tensor], Tensor],
        size: int,
        discount: float,
        config: ValueConfig,
        generator: torch.Generator,
    ):
        self._observe, self._discount, self._config = observe, discount, config
        weights, self._generator = weights_generator(generator), generator
        self._net, self._prior = (
            MLP([size, *config.hidden, 1], "tanh", weights, config.members) for _ in range(2)
        )
        for bias in self._prior.requires_grad_(False).biases:
            bias.normal_(generator=weights)
        self._descent = Descent(self._net.parameters(), config.learning_rate)
        self._tape = Tape(config.memory)

    def _of(self, observations: Tensor) -> Tensor:
        """Return the members' (M, N) values of (N, O) or (M, N, O) observations."""
        config, rows = self._config, observations.expand(self._config.members, -1, -1)
        values: Tensor = self._net(rows) + config.prior_weight * self._prior(rows)
        return config.scale * values[..., 0]

    @torch.no_grad()
    def each(self, states: Tensor) -> Tensor:
        return self._of(self._observe(states))

    def optimistic(self, states: Tensor) -> Tensor:
        return soft_maximum(self.each(states), self._config.kappa)

    def learn(self, state: Tensor, reward: Tensor, successor: Tensor) -> Metrics:
        """Learn from one real step."""
        config, tape = self._config, self._tape
        tape.append(now=self._observe(state), reward=reward[None], after=self._observe(successor))
        if tape.now % config.every:
            return {}
        now, rewards, after = (tape.read(x, tape.times) for x in ("now", "reward", "after"))
        with torch.no_grad():
            next_values = self._of(after).mean(0)
        targets = many_step_targets(rewards[:, 0], next_values, config.lookahead, self._discount)
        shape = config.steps, config.members, config.batch_size
        for rows in random_rows(len(now), shape, self._generator):
            self._descent.step(loss := (self._of(now[rows]) - targets[rows]).square().mean())
        return {"value_loss": float(loss.detach())}
