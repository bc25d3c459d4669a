"""An ensemble whose members also say how unsure they are (Chua et al., 2018)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ..core.seeds import random_rows
from ..core.types import Experience, Transitions
from ..nets.mlp import Activation
from ..nets.normaliser import Normaliser
from .config import Measure
from .ensemble import Ensemble

_BOUNDS_PULL = 0.01


def uncertainty(means: Tensor, stds: Tensor, measure: Measure) -> Tensor:
    """Reduce (M, N, D) means and stds to (N,), as MOPO (Yu et al., 2020) and its variants do."""
    if measure == "variance":
        return means.var(0, correction=0).mean(-1).sqrt()
    spans = stds if measure == "std" else means - means.mean(0)
    lengths: Tensor = torch.linalg.vector_norm(spans, dim=-1)
    return lengths.amax(0)


class ProbabilisticEnsemble(Ensemble):
    """Each member gives a Gaussian over the outcome: the change s' - s, then perhaps the reward.

    As a `Dynamics` it predicts the means.
    """

    kind = "probabilistic_ensemble"

    def __init__(
        self,
        observation_size: int,
        action_size: int,
        members: int,
        hidden: Sequence[int],
        activation: Activation,
        generator: torch.Generator,
        rewards: bool = False,
        **config: Any,
    ):
        shape, width = (observation_size, action_size, members, hidden), observation_size + rewards
        super().__init__(*shape, activation, generator, outputs=2 * width, **config)
        self.config["rewards"] = rewards
        self.rewards = Normaliser(int(rewards))
        # Soft, learned limits of each standardised outcome's log variance.
        self.bounds = nn.Parameter(torch.tensor([-10.0, 0.5]).view(2, 1, 1).repeat(1, 1, width))

    def adopt_statistics(self, steps: Transitions) -> None:
        self.observations.blend(steps.observations, weight=1)
        self.actions.blend(steps.actions, weight=1)
        self.changes.blend(self.recorded_changes(steps), weight=1)
        self.fit_linear_part(steps)
        if isinstance(steps, Experience) and self.config["rewards"]:
            self.rewards.blend(steps.rewards[:, None], weight=1)

    def targets(self, steps: Transitions) -> Tensor:
        """Return the standardised outcomes that the members learn to predict."""
        parts = [self.changes(self.residuals(steps))]
        if self.config["rewards"]:
            assert isinstance(steps, Experience)
            parts.append(self.rewards(steps.rewards[:, None]))
        return torch.cat(parts, -1)

    def standardised(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return means and log variances, (M, N, D), from (N, .) or (M, N, .)."""
        means, free = self.net(inputs.expand(self.members, -1, -1)).chunk(2, -1)
        low, high = self.bounds
        return means, low + softplus(high - softplus(high - free) - low)

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        means, log_variances = self.standardised(inputs)
        surprise = (means - targets).square() * (-log_variances).exp() + log_variances
        return surprise.mean() + _BOUNDS_PULL / self.members * self.bounds.diff(dim=0).sum()

    @torch.no_grad()
    def outcomes(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return means and stds, (M, N, D), in the data's own units."""
        means, log_variances = self.standardised(inputs := self.inputs(observations, actions))
        centre = torch.cat([self.changes.centre, self.rewards.centre])
        scale = torch.cat([self.changes.scale, self.rewards.scale])
        means = torch.addcmul(centre, means, scale)
        means[..., : len(self.floor)] += self.linear_changes(inputs)
        return means, (log_variances / 2).exp() * scale

    def sample(
        self, observations: Tensor, actions: Tensor, measure: Measure, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Draw successors, rewards (N, 0 or 1) and uncertainty, each row from its own member."""
        means, stds = self.outcomes(observations, actions)
        observations = self.window.observations(observations)
        count, size = observations.shape
        picks = random_rows(self.members, (count,), generator), torch.arange(count).to(means.device)
        noise = torch.randn(means.shape[1:], generator=generator, device=means.device)
        drawn = torch.addcmul(means[picks], stds[picks], noise)
        successors = self.saturate(observations + drawn[:, :size])
        return successors, drawn[:, size:], uncertainty(means, stds, measure)
