"""ACKTR (Wu et al., 2017): A2C's loss, descended by K-FAC."""

import torch

from ..core.errors import UnderstudyError
from ..core.types import Metrics
from ..nets.distributions import Gaussian
from ..nets.layer_hooks import LayerUse, recording_layers
from ..nets.policy import NetPolicy
from .actor_critic import ActorCritic
from .config import ACKTRConfig
from .kfac import KFAC
from .samples import Samples

MAX_LAYER_INPUTS = 5000  # An eigendecomposition's time grows with their cube.


class ACKTR(ActorCritic):
    state_fields = (*ActorCritic.state_fields, "_kfac")

    def __init__(self, policy: NetPolicy, config: ACKTRConfig, generator: torch.Generator):
        super().__init__(policy, config, generator)
        self._config, self._kfac = config, KFAC(config)
        weights = (*policy.parameters(), *self.critic.parameters())
        if (widest := max(x.shape[:-1].numel() for x in weights)) > MAX_LAYER_INPUTS:
            raise UnderstudyError(
                f"acktr: a layer has {widest:,} inputs, and the limit is {MAX_LAYER_INPUTS:,}. "
                "Narrow the layers, or add a stage to policy.channels"
            )

    def _improve(self, samples: Samples, progress: float) -> Metrics:
        with recording_layers(self.policy, self.critic) as layers:
            features = samples.features(self.policy)
            distribution = self.policy.distribution(features)
            prediction = self.critic.prediction(features, samples.actions)
        if isinstance(distribution, Gaussian):
            # A copy for each row, whose gradients are those of a layer with nothing but a bias.
            mean, log_std = distribution.mean, distribution.log_std
            distribution = Gaussian(mean, log_std.expand_as(mean))
            no_inputs = mean.detach()[:, None, :0]
            layers.append(LayerUse(None, log_std, lambda: no_inputs, distribution.log_std))
        log_likelihoods = distribution.log_likelihood(samples.actions)
        # The critic counts as a Gaussian about its prediction, and this is a draw from it.
        noise = torch.randn(prediction.shape, generator=self._generator, device=prediction.device)
        drawn = (prediction + noise).detach()
        self._kfac.observe(layers, (log_likelihoods - (prediction - drawn).square()).sum())

        objective = self._with_entropy((log_likelihoods * samples.advantages).mean(), distribution)
        value_loss = self.critic.loss(prediction, samples.returns)
        self.policy.zero_grad()
        self.critic.zero_grad()
        (self._config.value_weight * value_loss - objective).backward()
        self._kfac.descend(layers, self._config.rate_at(progress))
        return {"value_loss": float(value_loss.detach())}
