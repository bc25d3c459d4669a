"""Actions for demonstrations that have none, from an inverse model of the offline data."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch

from ....core.seeds import random_rows
from ....core.task import Task
from ....core.types import Demonstrations, Metrics, Transitions
from ....datasets.config import LabellingConfig
from ....datasets.episodes import Array, Episodes
from ....datasets.prepare import gather
from ....nets.fit import Fit
from ....nets.inverse import InverseModel
from ....nets.optimisers import Adam

_MAX_ROWS, _MAX_HOLDOUT_ROWS = 2_000_000, 8192


def fit_inverse(
    task: Task,
    offline: Episodes,
    rows: tuple[Array, Array],
    config: LabellingConfig,
    generator: torch.Generator,
    follow: Callable[[Iterable[Metrics], int], object],
) -> tuple[InverseModel, Metrics]:
    """Fit an inverse model. `rows` are the training and holdout rows, which are thinned if many."""
    train, holdout = (
        gather(Transitions, offline, x[:: -(-len(x) // most)])
        for x, most in zip(rows, (_MAX_ROWS, _MAX_HOLDOUT_ROWS), strict=True)
    )
    model = InverseModel(task.record(), config.hidden, generator)
    model.head.normaliser.blend(model.pairs(train), weight=1)
    training = Fit(
        model,
        Adam(model.parameters(), config.learning_rate, fused=True),
        lambda: model.loss(train[random_rows(len(train), (config.batch_size,), generator)]),
        config.steps,
        lambda: model.loss(holdout),
        generator=generator,
    )
    follow(training, config.steps)
    return model, model.validate(holdout)


def labelled(expert: Episodes, model: InverseModel) -> Episodes:
    """Fill in the expert's actions. They mean nothing where a step has no successor."""
    labels = model.label(gather(Demonstrations, expert, np.arange(len(expert))))
    return replace(expert, actions=labels.numpy())
