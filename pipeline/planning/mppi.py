"""Model predictive path integral control (Williams et al., 2017)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ..core.task import Task
from ..core.worlds import Futures, World
from .config import MPPIConfig


def shifted(plans: Tensor) -> Tensor:
    """Move (B, H, A) plans on by one step. The last action is repeated."""
    return torch.cat([plans[:, 1:], plans[:, -1:]], 1)


class MPPI:
    """A `Policy` over the world's states for B systems. Its recurrent state is their plans."""

    def __init__(
        self,
        world: World,
        task: Task,
        config: MPPIConfig,
        generator: torch.Generator,
        terminal_value: Callable[[Tensor], Tensor] | None = None,
    ):
        self._world, self._config, self._generator = world, config, generator
        self._terminal_value, device = terminal_value, generator.device
        self._low, self._high = task.action_bounds(device)
        times = torch.arange(config.horizon + 1, device=device)
        self._discounts = config.discount**times
        # Multiplied by white noise, this gives a stationary autoregressive process.
        ages = times[:-1, None] - times[:-1]
        self._filter = torch.where(ages >= 0, config.smoothing ** ages.abs(), 0)
        self._filter[:, 1:] *= math.sqrt(1 - config.smoothing**2)

    def blank_plans(self, count: int) -> Tensor:
        return self._low.lerp(self._high, 0.5).repeat(count, self._config.horizon, 1)

    def score(self, futures: Futures) -> Tensor:
        horizon = futures.rewards.shape[1]
        scores = futures.rewards @ self._discounts[:horizon]
        if self._terminal_value:
            last = self._terminal_value(futures.states[:, -1]).where(futures.alive[:, -1], 0)
            scores = scores + self._discounts[horizon] * last
        return scores

    def improve(self, best: Futures) -> Futures:
        """Run one iteration at the horizon that `best` has. A plan that it would worsen stays."""
        config, (count, horizon, size) = self._config, best.actions.shape
        shape = count, config.samples, horizon, size
        white = torch.randn(shape, generator=self._generator, device=self._low.device)
        spread = config.noise * (self._high - self._low) / 2
        noise = self._filter[:horizon, :horizon] @ white * spread
        tried = (best.actions[:, None] + noise).clamp(self._low, self._high)
        starts = best.states[:, 0]
        futures = self._world.unroll(
            starts.repeat_interleave(config.samples, 0), tried.flatten(0, 1)
        )
        scores = self.score(futures).view(count, -1)
        lowest, highest = scores.aminmax(dim=1, keepdim=True)
        weights = ((scores - lowest) / (highest - lowest + 1e-6) / config.temperature).softmax(1)
        new = self._world.unroll(starts, torch.einsum("bk,bkha->bha", weights, tried))
        # A tie goes to the new plan, so that it wanders where nothing pays.
        takes_new = self.score(new) >= self.score(best)
        rows = torch.arange(count).to(starts.device) + count * takes_new
        return Futures.concatenate([best, new])[rows]

    @torch.no_grad()
    def act(
        self,
        observations: Tensor,
        generator: torch.Generator | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """It searches with its own generator, and adds no noise to what it finds."""
        plans = self.blank_plans(len(observations))
        best = self._world.unroll(observations, plans if state is None else state.view_as(plans))
        for _ in range(self._config.iterations):
            best = self.improve(best)
        return best.actions[:, 0], shifted(best.actions).flatten(1)
