"""An ensemble of rewards, fitted to preferences (Christiano et al., 2017)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..core.preferences import Preferences, Queries
from ..core.state import Stateful
from ..core.types import Metrics, Rollout
from ..nets.descent import Descent
from ..nets.mlp import MLP
from ..nets.normaliser import Normaliser
from ..nets.weights import StoredModule
from .config import RewardModelConfig

_OUTPUTS = {"tanh": torch.tanh, "sigmoid": torch.sigmoid, "relu": torch.relu}
_PAIRS_AT_ONCE = 128


def _rows(steps: Queries | Rollout) -> Tensor:
    return torch.cat([steps.observations, steps.actions], -1)


class RewardModel(StoredModule):
    kind = "reward_model"

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        members: int,
        output: str,
        generator: torch.Generator,
    ):
        super().__init__(inputs=inputs, hidden=list(hidden), members=members, output=output)
        self.members, self._output = members, _OUTPUTS[output]
        self.normaliser = Normaliser(inputs)
        self.net = MLP([inputs, *hidden, 1], "leaky_relu", generator, members, output_gain=0.1)

    def _rewards(self, rows: Tensor) -> Tensor:
        """(M or 1, ..., O + A) -> (M, ...)."""
        inputs = self.normaliser.clipped(rows).flatten(1, -2).expand(self.members, -1, -1)
        return self._output(self.net(inputs)).view(self.members, *rows.shape[1:-1])

    def each(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Return each member's (M, N) rewards for (N, O) and (N, A). Choices are one-hot."""
        return self._rewards(torch.cat([observations, actions], -1)[None])

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Return the members' mean reward."""
        return self.each(observations, actions).mean(0)

    def logits(self, queries: Queries) -> Tensor:
        """(M or 1, N) pairs -> (M, N): each member's log-odds that the second is better."""
        rewards = self._rewards(_rows(queries))
        return (rewards * queries.present).sum(-1).diff()[..., 0]

    @torch.no_grad()
    def chances(self, queries: Queries) -> Tensor:
        """Return each member's probability, (M, N), that a pair's second segment is better."""
        parts = (part.map(lambda x: x[None]) for part in queries.split(_PAIRS_AT_ONCE))
        return torch.cat([self.logits(part) for part in parts], 1).sigmoid()


class PreferenceReward(Stateful):
    state_fields = ("model", "_descent", "_generator")

    def __init__(self, model: RewardModel, config: RewardModelConfig, generator: torch.Generator):
        self.model, self._config, self._generator = model, config, generator
        self._descent = Descent(model.parameters(), config.learning_rate)

    def _step(self, batch: Preferences) -> Tensor:
        """Take a gradient step. Return the summed loss, and how many strict labels were right."""
        logits = self.model.logits(batch)
        targets = batch.labels + self._config.label_smoothing * (0.5 - batch.labels)
        losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
        self._descent.step(losses.mean(1).sum())
        return torch.stack([losses.detach().sum(), (logits * (batch.labels - 0.5) > 0).sum()])

    def fit(self, preferences: Preferences) -> Metrics:
        """Go on from the present weights, over every label so far."""
        config, generator, members = self._config, self._generator, self.model.members
        if not (count := len(answered := preferences.answered)):
            return {}
        self.model.normaliser.blend(_rows(answered)[answered.present], weight=1)
        strict = members * int((answered.labels != 0.5).sum())
        parts = math.ceil(count / config.batch_size)
        for _ in range(min(config.epochs, math.ceil(config.steps / parts))):
            draws = torch.rand(members, count, generator=generator, device=generator.device)
            batches = draws.argsort().tensor_split(parts, 1)
            loss, right = torch.stack([self._step(answered[x]) for x in batches]).sum(0).tolist()
            if (accuracy := right / strict if strict else 1.0) > config.enough_accuracy:
                break
        return {"preference_loss": loss / (members * count), "label_accuracy": accuracy}

    @torch.no_grad()
    def relabel(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        return self.model(rollout.observations, rollout.actions), {}
