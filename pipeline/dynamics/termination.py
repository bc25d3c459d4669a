"""Learn from recorded episodes where a system's episodes end.

Bounds on single columns come first: most rules are such, and bounds hold beyond the data.
A classifier takes the endings that they leave unexplained.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..core.seeds import random_rows
from ..core.task import HealthyRange
from ..datasets.endings import Endings
from ..datasets.episodes import Array
from ..maths.kernels import quantile
from ..nets.fit import Fit
from ..nets.mlp import MLP
from ..nets.normaliser import Normaliser
from ..nets.optimisers import AdamW
from ..nets.weights import StoredModule

# One ending past a column's range is chance; so is a minority, among endings without a flag.
_MIN_ENDINGS_PER_BOUND, _MIN_UNFLAGGED_SHARE = 2, 0.5
ENOUGH_EXPLAINED = 0.8
_MIN_ENDINGS_TO_CLASSIFY, _STEPS, _BATCH_SIZE = 10, 1000, 256
_FALSE_ALARMS = 0.001


class EndClassifier(StoredModule):
    """Tells for each of (N, O) observations whether an episode ends there."""

    kind = "end_classifier"
    threshold: Tensor

    def __init__(self, observation_size: int, hidden: Sequence[int], generator: torch.Generator):
        super().__init__(observation_size=observation_size, hidden=list(hidden))
        self.normaliser = Normaliser(observation_size)
        self.net = MLP([observation_size, *hidden, 1], "silu", generator)
        self.register_buffer("threshold", torch.zeros(()))

    def logits(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.net(self.normaliser(observations))
        return outputs[:, 0]

    @torch.no_grad()
    def forward(self, observations: Tensor) -> Tensor:
        return self.logits(observations) > self.threshold


@dataclass(frozen=True)
class LearnedRule:
    healthy: tuple[HealthyRange, ...]
    classifier: EndClassifier | None


def _cover_with_bounds(endings: Endings) -> tuple[tuple[HealthyRange, ...], Array]:
    """Greedily add bounds that no continuing state crosses. Also return the endings left over."""
    left, rules = endings.falls, []
    while len(left):
        beyond = np.stack([left < endings.lowest, left > endings.highest])
        side, column = map(int, np.unravel_index(beyond.sum(1).argmax(), beyond.shape[::2]))
        if (explained := beyond[side, :, column]).sum() < _MIN_ENDINGS_PER_BOUND:
            break
        values, columns = left[explained, column], slice(column, column + 1)
        if side:
            rules.append(
                HealthyRange(columns, high=float(endings.highest[column] + values.min()) / 2)
            )
        else:
            rules.append(
                HealthyRange(columns, low=float(endings.lowest[column] + values.max()) / 2)
            )
        left = left[~explained]
    return tuple(rules), left


def classify(endings: Endings, generator: torch.Generator) -> EndClassifier | None:
    """Train a classifier of endings, or return None if there are too few to learn from."""
    if len(endings.falls) < _MIN_ENDINGS_TO_CLASSIFY:
        return None
    falls, living = torch.from_numpy(endings.falls), torch.from_numpy(endings.living)
    model = EndClassifier(living.shape[1], [64, 64], generator)
    model.normaliser.set(living.mean(0), living.std(0))
    labels = torch.tensor([1.0, 0.0]).repeat_interleave(_BATCH_SIZE)

    def loss() -> Tensor:
        rows = [x[random_rows(len(x), (_BATCH_SIZE,), generator)] for x in (falls, living)]
        return functional.binary_cross_entropy_with_logits(model.logits(torch.cat(rows)), labels)

    list(Fit(model, AdamW(model.parameters(), 1e-2, fused=True), loss, _STEPS))
    with torch.no_grad():
        # Trained on even classes, it would cut healthy episodes short at a threshold of 0.
        model.threshold.fill_(max(0, quantile(model.logits(living), 1 - _FALSE_ALARMS)))
    return model


def learn_rule(endings: Endings, generator: torch.Generator) -> LearnedRule:
    healthy, left = _cover_with_bounds(endings)
    unexplained = len(left) / max(1, len(endings.falls))
    if not endings.are_flagged:
        return LearnedRule(healthy if 1 - unexplained >= _MIN_UNFLAGGED_SHARE else (), None)
    needs_more = 1 - unexplained < ENOUGH_EXPLAINED and len(left) >= _MIN_ENDINGS_TO_CLASSIFY
    return LearnedRule(healthy, classify(endings, generator) if needs_more else None)
