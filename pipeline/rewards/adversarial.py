"""GAIL's reward (Ho and Ermon, 2016): how much a discriminator takes a step for the expert's."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ..core.seeds import random_rows, weights_generator
from ..core.state import Stateful
from ..core.types import Demonstrations, Metrics, Rollout, Transitions
from ..nets.descent import Descent
from ..nets.mlp import MLP
from ..nets.normaliser import Normaliser
from .config import DiscriminatorConfig


def gradient_penalty(net: MLP, first: Tensor, second: Tensor, generator: torch.Generator) -> Tensor:
    """Penalise slopes other than 1 between pairs of rows (Gulrajani et al., 2017)."""
    shares = torch.rand(len(first), 1, generator=generator, device=first.device)
    between = first.lerp(second, shares).requires_grad_()
    (slopes,) = torch.autograd.grad(net(between).sum(), between, create_graph=True)
    penalty: Tensor = (torch.linalg.vector_norm(slopes, dim=-1) - 1).square().mean()
    return penalty


def _pairs(steps: Demonstrations | Transitions) -> Tensor:
    return torch.cat([steps.observations, steps.actions], -1).flatten(0, -2)


class AdversarialReward(Stateful):
    """Its inputs' statistics are set once, from the expert and the first rollout alike."""

    state_fields = ("_net", "_normaliser", "_descent", "_generator", "_updates")

    def __init__(
        self, expert: Demonstrations, config: DiscriminatorConfig, generator: torch.Generator
    ):
        self._expert, self._config, self._generator = _pairs(expert), config, generator
        size, device = self._expert.shape[1], generator.device
        self._net = MLP([size, *config.hidden, 1], "tanh", weights_generator(generator)).to(device)
        self._normaliser, self._updates = Normaliser(size).to(device), 0
        self._descent = Descent(self._net.parameters(), config.learning_rate)

    def _fit(self, ours: Tensor) -> Metrics:
        config, generator = self._config, self._generator
        epochs = config.warmup_epochs if self._updates < config.warmup_updates else config.epochs
        shape = math.ceil(epochs * len(ours) / config.batch_size), config.batch_size
        draws = (random_rows(len(x), shape, generator) for x in (self._expert, ours))
        for expert_rows, our_rows in zip(*draws, strict=True):
            shown, own = self._normaliser.clipped(self._expert[expert_rows]), ours[our_rows]
            for_shown, for_own = self._net(torch.stack([shown, own]))
            total = loss = softplus(-for_shown).mean() + softplus(for_own).mean()
            if weight := config.gradient_penalty:
                total = loss + weight * gradient_penalty(self._net, shown, own, generator)
            self._descent.step(total)
        self._updates += 1
        accuracy = torch.cat([for_shown > 0, for_own < 0]).float().mean()
        return {"discriminator_loss": float(loss.detach()), "accuracy": float(accuracy)}

    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        if self._config.reward == "constant":
            return torch.ones_like(rollout.rewards), {}
        pairs = _pairs(rollout)
        if not self._updates:
            self._normaliser.blend(self._expert, weight=1)
            self._normaliser.blend(pairs, weight=0.5)
        metrics = self._fit(ours := self._normaliser.clipped(pairs))
        with torch.no_grad():
            logits = self._net(ours).view_as(rollout.rewards)
        if self._config.reward == "positive":
            return softplus(logits), metrics
        return logits if self._config.reward == "logit" else -softplus(-logits), metrics
