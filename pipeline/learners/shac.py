"""Short-horizon actor-critic (Xu et al., 2022): gradients of the return, through the dynamics."""

import copy
import math

import torch
from torch import Tensor

from ..core.state import Stateful
from ..core.types import Metrics, Rollout
from ..maths.advantages import generalised_advantages
from ..nets.descent import Descent
from ..nets.policy import GaussianPolicy
from .config import SHACConfig
from .critic import Critic

_BETAS = 0.7, 0.95  # the paper's
_WARM_UP_SHARE = 0.04
# A clipped action has no gradient, so its mean is pulled back to the bound.
_BEYOND_BOUNDS_WEIGHT = 0.01
_COMPARED_BOUND = 1.2


def bootstrapped_return(rollout: Rollout, next_values: Tensor, discount: float) -> Tensor:
    """Average the discounted return per step. Discounting restarts with each episode."""
    places = torch.arange(1, len(rollout) + 1, device=next_values.device)[:, None]
    weights = discount ** (rollout.episode_steps.minimum(places) - 1)
    goes_on = (rollout.truncated | (places == len(rollout))) & ~rollout.terminated
    return (weights * (rollout.rewards + discount * next_values * goes_on)).mean()


class SHAC(Stateful):
    """Its rollouts must carry their graph. It stays near the policy that it starts from."""

    state_fields = ("policy", "critic", "_descent", "_generator")

    def __init__(self, policy: GaussianPolicy, config: SHACConfig, generator: torch.Generator):
        self.policy, self._config, self._generator = policy, config, generator
        self._start = copy.deepcopy(policy).requires_grad_(False)
        policy.limit_log_std(-math.inf, math.log(config.action_std))
        self._std = policy.log_std.detach().exp()
        # A policy that explores less, such as one that commands positions, takes smaller steps.
        self._rate = config.learning_rate * float(self._std.mean()) / config.action_std
        self._descent = Descent(policy.net.parameters(), self._rate, max_norm=1.0, betas=_BETAS)
        self.critic = Critic(
            policy.trunk.width, policy.features, config.discount, config.critic, generator
        )

    def actions(self, observations: Tensor) -> Tensor:
        """Every other row is greedy, as on the machine. Noise can slow a gait, and hide a fall."""
        means, generator = self.policy.unit_mean(observations), self._generator
        noise = torch.randn(means.shape, generator=generator, device=means.device)
        noise[::2] = 0
        return self.policy.from_units(means.addcmul(noise, self._std))

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        """While `progress` is negative, only the critic learns."""
        config, policy = self._config, self.policy
        next_values = self.critic.estimates(policy.features(rollout.next_observations))[..., 0]
        steps, metrics = rollout.map(Tensor.detach), {}
        if progress >= 0:
            means = policy.unit_mean(steps.observations)
            kl = self._divergence(means, steps.observations)
            beyond = (means.abs() - 1).relu().square().sum(-1).mean()
            gain = bootstrapped_return(rollout, next_values, config.discount)
            share = min(progress / _WARM_UP_SHARE + 0.1, 1 - progress)
            self._descent.set_rate(self._rate * share)
            self._descent.step(config.kl_weight * kl + _BEYOND_BOUNDS_WEIGHT * beyond - gain)
            metrics["kl"] = float(kl.detach())
        values, ends = self.critic(steps.observations), (steps.terminated, steps.truncated)
        returns = values + generalised_advantages(
            steps.rewards, values, next_values.detach(), *ends, config.discount, config.trace_decay
        )
        loss = self.critic.regress(steps.observations.flatten(0, 1), returns.flatten())
        return metrics | {"value_loss": loss}

    def _divergence(self, means: Tensor, observations: Tensor) -> Tensor:
        """Return the KL divergence from the first policy. Means far past a bound count as equal."""
        now, before = (
            x.clamp(-_COMPARED_BOUND, _COMPARED_BOUND)
            for x in (means, self._start.unit_mean(observations))
        )
        return ((now - before) / self._std).square().sum(-1).mean() / 2
