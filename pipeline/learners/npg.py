"""Natural policy gradient (Kakade, 2001) with a normalised step (Rajeswaran et al., 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd import grad
from torch.nn.utils import parameters_to_vector

from ..core.errors import UnderstudyError
from ..core.seeds import random_subset
from ..core.types import Demonstrations
from ..maths.linear import conjugate_gradient
from ..nets.policy import NetPolicy
from .actor_critic import ActorCritic
from .config import NPGConfig

_MAX_EXPERT_ROWS = 4096


def _split_like(vector: Tensor, tensors: list[Tensor]) -> list[Tensor]:
    pieces = vector.split([tensor.numel() for tensor in tensors])
    return [piece.view_as(tensor) for piece, tensor in zip(pieces, tensors, strict=True)]


def fisher_product(policy: NetPolicy, observations: Tensor) -> Callable[[Tensor], Tensor]:
    """v -> Fv over `policy.parameters()`, as J' M J v with M the distribution's own metric."""
    parameters: list[Tensor] = list(policy.parameters())
    outputs, metric = policy.geometry(observations)
    probes = [torch.zeros_like(output, requires_grad=True) for output in outputs]
    pulled_back = grad(outputs, parameters, probes, create_graph=True)

    def product(vector: Tensor) -> Tensor:
        pushed = grad(pulled_back, probes, _split_like(vector, parameters), retain_graph=True)
        return parameters_to_vector(grad(outputs, parameters, metric(pushed), retain_graph=True))

    return product


class NPG(ActorCritic):
    """With `demonstrations`, their log-likelihood joins the objective as the cloning term."""

    def __init__(
        self,
        policy: NetPolicy,
        config: NPGConfig,
        generator: torch.Generator,
        demonstrations: Demonstrations | None = None,
    ):
        super().__init__(policy, config, generator)
        self._config, self._demonstrations = config, demonstrations

    def _improve(
        self, observations: Tensor, actions: Tensor, advantages: Tensor, progress: float
    ) -> None:
        config = self._config
        kl = config.kl_first + progress * (config.kl_last - config.kl_first)
        cloning_weight = config.cloning_weight * (1 - progress * config.cloning_fade)
        objective = self._objective(observations, actions, advantages, cloning_weight)
        self._ascend(objective, observations, kl)

    def _objective(
        self, observations: Tensor, actions: Tensor, advantages: Tensor, cloning_weight: float
    ) -> Tensor:
        likelihood = self.policy.log_likelihood
        surrogate = (likelihood(observations, actions) * advantages).mean()
        expert = self._demonstrations
        if expert is None or not expert.has_actions or cloning_weight == 0:
            return surrogate
        if len(expert) > _MAX_EXPERT_ROWS:
            expert = expert[random_subset(len(expert), _MAX_EXPERT_ROWS, self._generator)]
        cloning = likelihood(expert.observations, expert.actions).mean()
        return surrogate + cloning_weight * cloning

    def _ascend(self, objective: Tensor, observations: Tensor, kl: float) -> None:
        config = self._config
        parameters: list[Tensor] = list(self.policy.parameters())
        gradient = parameters_to_vector(grad(objective, parameters))
        if config.fisher_rows is not None:
            rows = random_subset(len(observations), config.fisher_rows, self._generator)
            observations = observations[rows]
        fisher = fisher_product(self.policy, observations)
        direction = conjugate_gradient(
            lambda v: fisher(v) + config.damping * v, gradient, config.cg_steps
        )
        step = direction * (2 * kl / (gradient @ direction).clamp(min=1e-20)).sqrt()
        if not step.isfinite().all():
            raise UnderstudyError(
                "the policy step is not finite: raise npg.damping or lower learning rates"
            )
        with torch.no_grad():
            for parameter, change in zip(parameters, _split_like(step, parameters), strict=True):
                parameter += change
