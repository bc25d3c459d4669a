"""Auxiliary losses that make the shared features describe what is seen, and what comes next.

After Generative Playing Networks (Bontrager and Togelius, 2020).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.seeds import weights_generator
from ..nets.actor import Actor
from ..nets.mlp import MLP
from .config import ReconstructionConfig
from .samples import Samples


class Reconstruction(nn.Module):
    def __init__(self, policy: Actor, config: ReconstructionConfig, generator: torch.Generator):
        super().__init__()
        self._config = config

        def decoder(inputs: int) -> MLP:
            sizes = [inputs, *config.hidden, policy.config["observation_size"]]
            return MLP(sizes, "relu", weights_generator(generator), output_gain=0.1)

        width = policy.trunk.width
        self.current = decoder(width) if config.current else None
        self.next = decoder(width + policy.config["action_size"]) if config.next else None
        self.to(generator.device)

    def losses(self, features: Tensor, batch: Samples) -> dict[str, tuple[float, Tensor]]:
        """Return each decoder's weight, and its mean squared error on standardised inputs."""
        losses = {}
        if self.current is not None:
            error = functional.mse_loss(self.current(features), batch.inputs)
            losses["reconstruction_loss"] = self._config.current, error
        if self.next is not None:
            guess = self.next(torch.cat([features, batch.actions.clamp(-1, 1)], -1))
            error = functional.mse_loss(guess, batch.next_inputs)
            losses["next_reconstruction_loss"] = self._config.next, error
        return losses
