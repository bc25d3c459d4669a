"""SAC's policy: a Gaussian with a std for each state, squashed into the action bounds."""

from typing import Any

import torch
from torch import Tensor

from .actor import BoundedActor
from .distributions import squashed_sample

_LOG_STD_RANGE = (-20.0, 2.0)


class SquashedPolicy(BoundedActor):
    """With `fixed_noise` it is deterministic, and explores by adding noise of that std."""

    kind = "squashed_policy"
    activation = "relu"
    outputs_per_action = 2

    def __init__(self, *shape: Any, fixed_noise: float | None = None, **config: Any):
        super().__init__(*shape, fixed_noise=fixed_noise, **config)

    def unit_mode(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.net(features)
        return outputs[..., : self.config["action_size"]].tanh()

    def sample(
        self, features: Tensor, generator: torch.Generator, mixed_precision: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Draw actions between -1 and 1, with gradients, and return their log-density too."""
        mean, log_std = self.net(features, mixed_precision).chunk(2, -1)
        noise = torch.randn(mean.shape, generator=generator, device=mean.device)
        if (std := self.config["fixed_noise"]) is not None:
            return (mean.tanh() + std * noise).clamp(-1, 1), torch.zeros_like(mean[..., 0])
        return squashed_sample(mean, log_std.clamp(*_LOG_STD_RANGE), noise)

    def command(self, features: Tensor) -> Tensor:
        return self.from_units(self.unit_mode(features))

    def choose(self, features: Tensor, generator: torch.Generator | None) -> Tensor:
        if generator is None:
            return self.command(features)
        return self.from_units(self.sample(features, generator)[0])
