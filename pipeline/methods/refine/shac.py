"""Short-horizon actor-critic (Xu et al., 2022), held near a policy that has been tried.

It follows the gradient of a reward through the model, for a network that has no aims.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ...core.protocols import Reward
from ...core.state import Training
from ...core.types import Metrics, Rollout
from ...dynamics.model_env import ModelEnv
from ...learners.config import CriticConfig
from ...learners.critic import Critic
from ...maths.advantages import generalised_advantages
from ...nets.descent import Descent
from ...nets.policy import GaussianPolicy

CRITIC_SHARE = 0.08  # Extra iterations, as a share, first train only the new critic.
_LEARNING_RATE, _DISCOUNT, _TRACE_DECAY = 1e-3, 0.99, 0.95
_ACTION_STD = 0.1  # This is the most exploration noise, where the bounds are -1 and 1.
_KL_WEIGHT = 0.03  # It weighs the divergence from the first policy.
# The critic is smooth, because the policy follows its gradient.
_CRITIC = CriticConfig(activation="silu", steps=8, learning_rate=2e-3)
_BETAS = 0.7, 0.95  # These are the paper's.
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


class SHAC(Training):
    """Imagined episodes go on from one update to the next, and their gradients do not."""

    state_fields = ("policy", "_critic", "_descent", "_generator", "_env", "_reward", "_iteration")

    def __init__(
        self,
        start: GaussianPolicy,
        env: ModelEnv,
        reward: Reward,
        steps: int,
        iterations: int,
        generator: torch.Generator,
    ):
        self._env, self._reward, self._generator = env, reward, generator
        self._steps, self._iterations = steps, iterations
        self._iteration = -int(CRITIC_SHARE * iterations)
        self._start = copy.deepcopy(start).requires_grad_(False)
        self.policy = policy = copy.deepcopy(start)
        policy.limit_log_std(-math.inf, math.log(_ACTION_STD))
        self._std = policy.log_std.detach().exp()
        # A policy that explores less, such as one that commands positions, takes smaller steps.
        self._rate = _LEARNING_RATE * float(self._std.mean()) / _ACTION_STD
        self._descent = Descent(policy.net.parameters(), self._rate, max_norm=1.0, betas=_BETAS)
        self._critic = Critic(policy.trunk.width, policy.features, _DISCOUNT, _CRITIC, generator)

    def steps(self) -> Iterator[Metrics]:
        while self._iteration < self._iterations:
            with torch.set_grad_enabled(self._iteration >= 0):
                rollout, metrics = self._rollout()
            metrics |= self._update(rollout, self._iteration / self._iterations)
            metrics["falls"] = float(rollout.terminated.sum())
            self._iteration += 1
            yield {"step": self._iteration, **metrics} if self._iteration > 0 else {}

    def _rollout(self) -> tuple[Rollout, Metrics]:
        env, rows = self._env, []
        for _ in range(self._steps):
            means = self.policy.unit_mean(env.observations)
            noise = torch.randn(means.shape, generator=self._generator, device=means.device)
            noise[::2] = 0  # These rows act as on the machine, since noise can hide a fall.
            actions = self.policy.from_units(means.addcmul(noise, self._std))
            rows.append(Rollout(**env.step(actions).columns(), unclipped_actions=actions))
        env.detach()
        rewards, metrics = self._reward.relabel(rollout := Rollout.stack(rows))
        return replace(rollout, rewards=rewards), metrics

    def _update(self, rollout: Rollout, progress: float) -> Metrics:
        """Update the critic, and also the policy once `progress` is no longer negative."""
        critic, policy = self._critic, self.policy
        next_values = critic.estimates(policy.features(rollout.next_observations))[..., 0]
        steps, metrics = rollout.map(Tensor.detach), {}
        if progress >= 0:
            means = policy.unit_mean(steps.observations)
            kl = self._divergence(means, steps.observations)
            beyond = (means.abs() - 1).relu().square().sum(-1).mean()
            gain = bootstrapped_return(rollout, next_values, _DISCOUNT)
            share = min(progress / _WARM_UP_SHARE + 0.1, 1 - progress)
            self._descent.set_rate(self._rate * share)
            self._descent.step(_KL_WEIGHT * kl + _BEYOND_BOUNDS_WEIGHT * beyond - gain)
            metrics["kl"] = float(kl.detach())
        values, ends = critic(steps.observations), (steps.terminated, steps.truncated)
        returns = values + generalised_advantages(
            steps.rewards, values, next_values.detach(), *ends, _DISCOUNT, _TRACE_DECAY
        )
        loss = critic.regress(steps.observations.flatten(0, 1), returns.flatten())
        return metrics | {"value_loss": loss}

    def _divergence(self, means: Tensor, observations: Tensor) -> Tensor:
        """Return the KL divergence from the first policy. Means far past a bound count as equal."""
        now, before = (
            x.clamp(-_COMPARED_BOUND, _COMPARED_BOUND)
            for x in (means, self._start.unit_mean(observations))
        )
        return ((now - before) / self._std).square().sum(-1).mean() / 2
