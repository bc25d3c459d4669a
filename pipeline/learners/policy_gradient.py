"""First-order policy gradients: VPG (Williams, 1992) and A2C (Mnih et al., 2016).

The two are one rule with different settings. PPO replaces its objective.
"""

import torch
from torch import Tensor

from ..core.types import Metrics
from ..nets.descent import Descent
from ..nets.policy import NetPolicy
from .actor_critic import ActorCritic
from .config import GradientConfig, ReconstructionConfig
from .reconstruction import Reconstruction
from .samples import Samples


class PolicyGradient(ActorCritic):
    state_fields = (*ActorCritic.state_fields, "_reconstruction", "_descent")

    def __init__(
        self,
        policy: NetPolicy,
        config: GradientConfig,
        generator: torch.Generator,
        reconstruction: ReconstructionConfig | None = None,
    ):
        super().__init__(policy, config, generator)
        self._gradient, self.epochs = config, config.epochs
        self._reconstruction = Reconstruction(
            policy, reconstruction or ReconstructionConfig(), generator
        )
        parameters = [*policy.parameters(), *self._reconstruction.parameters()]
        if config.value_weight is not None:
            parameters += self.critic.parameters()
        self._descent = Descent(
            parameters,
            config.learning_rate,
            config.optimiser,
            config.epsilon,
            config.max_gradient_norm,
        )

    def _objective(self, log_likelihoods: Tensor, batch: Samples, progress: float) -> Tensor:
        return (log_likelihoods * batch.advantages).mean()

    def _improve(self, samples: Samples, progress: float) -> Metrics:
        config, generator = self._gradient, self._generator
        self._descent.set_rate(config.rate_at(progress))
        size = max(1, config.batch_size // samples.length) if config.batch_size else len(samples)
        losses = []
        for _ in range(self.epochs):
            order = torch.randperm(len(samples), generator=generator, device=generator.device)
            losses += [self._step(batch, progress) for batch in samples[order].split(size)]
        return {name: float(torch.stack([x[name] for x in losses]).mean()) for name in losses[0]}

    def _step(self, batch: Samples, progress: float) -> dict[str, Tensor]:
        config, features = self._gradient, batch.features(self.policy)
        distribution = self.policy.distribution(features)
        objective = self._objective(distribution.log_likelihood(batch.actions), batch, progress)
        terms = self._reconstruction.losses(features, batch)
        if config.value_weight is not None:
            prediction = self.critic.prediction(features, batch.actions)
            terms["value_loss"] = config.value_weight, self.critic.loss(prediction, batch.returns)
        loss = -self._with_entropy(objective, distribution)
        for weight, term in terms.values():
            loss = loss.add(term, alpha=weight)
        self._descent.step(loss)
        return {name: term.detach() for name, (_, term) in terms.items()}
