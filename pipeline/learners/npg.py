"""Natural policy gradient (Kakade, 2001) with a normalised step (Rajeswaran et al., 2017)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.autograd import grad
from torch.nn.utils import parameters_to_vector

from ..core.errors import UnderstudyError
from ..core.seeds import random_subset
from ..core.types import Demonstrations, Metrics
from ..maths.linear import conjugate_gradient
from ..nets.distributions import Geometry
from ..nets.policy import NetPolicy
from .actor_critic import ActorCritic
from .cloning_term import with_cloning_term
from .config import NPGConfig
from .prior import Prior
from .samples import Samples


def _split_like(vector: Tensor, tensors: list[Tensor]) -> list[Tensor]:
    pieces = vector.split([tensor.numel() for tensor in tensors])
    return [piece.view_as(tensor) for piece, tensor in zip(pieces, tensors, strict=True)]


def _dot(first: Sequence[Tensor], second: Sequence[Tensor]) -> Tensor:
    return torch.stack([(x * y).sum() for x, y in zip(first, second, strict=True)]).sum()


def fisher_product(policy: NetPolicy, geometry: Geometry) -> Callable[[Tensor], Tensor]:
    """v -> Fv over `policy.parameters()`, as J' M J v with M the distribution's own metric."""
    parameters, (outputs, metric) = list(policy.parameters()), geometry
    probes = [torch.zeros_like(output, requires_grad=True) for output in outputs]
    # Each gradient is of a scalar: torch imports SymPy to check the shapes of any other.
    pulled_back = parameters_to_vector(grad(_dot(outputs, probes), parameters, create_graph=True))

    def product(vector: Tensor) -> Tensor:
        pushed = metric(grad(pulled_back @ vector, probes, retain_graph=True))
        return parameters_to_vector(grad(_dot(outputs, pushed), parameters, retain_graph=True))

    return product


class NPG(ActorCritic):
    """With `demonstrations`, their log-likelihood joins the objective as the cloning term."""

    def __init__(
        self,
        policy: NetPolicy,
        config: NPGConfig,
        generator: torch.Generator,
        demonstrations: Demonstrations | None = None,
        prior: Prior | None = None,
    ):
        super().__init__(policy, config, generator)
        self._config, self._demonstrations, self._prior = config, demonstrations, prior

    def _improve(self, samples: Samples, progress: float) -> Metrics:
        config, policy = self._config, self.policy
        distribution = policy.distribution(features := samples.features(policy))
        surrogate = (distribution.log_likelihood(samples.actions) * samples.advantages).mean()
        objective = with_cloning_term(
            surrogate, policy, self._demonstrations, config, progress, self._generator
        )
        if self._prior:
            objective = objective - self._prior.penalty(policy, features)
        kl = config.kl_first + progress * (config.kl_last - config.kl_first)
        self._ascend(self._with_entropy(objective, distribution), samples, kl)
        return {}

    def _ascend(self, objective: Tensor, samples: Samples, kl: float) -> None:
        config, policy = self._config, self.policy
        parameters: list[Tensor] = list(policy.parameters())
        gradient = parameters_to_vector(grad(objective, parameters))
        if config.fisher_rows is not None:
            count = max(1, config.fisher_rows // samples.length)
            samples = samples[random_subset(len(samples), count, self._generator)]
        geometry = policy.distribution(samples.features(policy)).geometry()
        fisher = fisher_product(policy, geometry)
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
